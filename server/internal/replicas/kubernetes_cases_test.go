package replicas

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"
	"k8s.io/utils/ptr"

	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/quantity"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

type upstreamCase struct {
	Name, Stage, Source, Note string
	Input                     upstreamInput
	Expect                    struct {
		Replicas                    *int32
		Utilization, Value, Request *int64
		Error, Reason, Group        string
		Conditions                  map[string]string
	}
}

type upstreamInput struct {
	CurrentReplicas, MaxReplicas, Proposal int32
	StatusReplicas, MinReplicas            *int32
	Resource, Container                    string
	ScaledToZero                           bool
	StraySamples                           []int64
	Tolerance                              *struct{ Down, Up json.Number }
	Behavior                               *struct{ ScaleUp, ScaleDown *upstreamRules }
	Recommendations, ScaleEvents           []struct{ Replicas, Change, AgeSeconds int32 }
	Settings                               *struct{ CPUInitializationSeconds, InitialReadinessDelaySeconds int32 }
	Metrics                                []upstreamMetric
	Pods                                   []upstreamPod
}

type upstreamRules struct {
	StabilizationWindowSeconds *int32
	SelectPolicy               string
	Tolerance                  json.Number
	Policies                   []struct {
		Type                 string
		Value, PeriodSeconds int32
	}
}

type upstreamMetric struct {
	Type, TargetType, Resource, Container string
	Target                                int64
	Values                                []int64
	FetchFails                            bool
}

type upstreamPod struct {
	Count, ReadyAgeSeconds, SampleWindowSeconds *int32
	AgeSeconds                                  json.RawMessage // null differs from absent.
	SampleAgeSeconds                            int32
	Phase, Ready                                string
	Deleting                                    bool
	PodRequests, Overhead                       map[string]int64 // Overhead never counts, so it is not sent.
	PodsMetric                                  *int64
	Containers                                  []struct {
		Name, Kind      string
		Requests, Usage map[string]int64
	}
}

var (
	upstreamErrors = map[string]string{
		"noSamples": "no sample of any pod|has no cpu request", "noMatchingSamples": "no ready pod has a sample",
		"missingRequest": "has no cpu request", "containerNotFound": "has no container",
	}
	upstreamLimits = map[plimsollv1.ReplicaLimit]string{
		plimsollv1.ReplicaLimit_REPLICA_LIMIT_SCALE_UP_RATE: "ScaleUpLimit", plimsollv1.ReplicaLimit_REPLICA_LIMIT_SCALE_DOWN_RATE: "ScaleDownLimit",
		plimsollv1.ReplicaLimit_REPLICA_LIMIT_MAXIMUM: "TooManyReplicas", plimsollv1.ReplicaLimit_REPLICA_LIMIT_MINIMUM: "TooFewReplicas",
	}
	upstreamActivity = map[plimsollv1.ReplicaBasis]string{
		plimsollv1.ReplicaBasis_REPLICA_BASIS_METRICS: "True/ValidMetricFound", plimsollv1.ReplicaBasis_REPLICA_BASIS_SWITCHED_OFF: "False/ScalingDisabled",
		plimsollv1.ReplicaBasis_REPLICA_BASIS_METRIC_FAILURE: "False/FailedGetExternalMetric",
	}
)

func TestKubernetesCases(t *testing.T) {
	file, err := os.Open("testdata/kubernetes_cases.json")
	must(t, err)
	defer file.Close()
	decoder := json.NewDecoder(file)
	decoder.DisallowUnknownFields()
	var cases []upstreamCase
	must(t, decoder.Decode(&cases))
	stages := map[string]func(*testing.T, upstreamCase, *calculation){
		"proposal": checkProposal, "sync": checkSync, "limit": checkLimit, "stabilize": checkStabilize, "request": checkRequest, "group": checkGroup,
	}
	for _, uc := range cases {
		t.Run(uc.Stage+"/"+uc.Name, func(t *testing.T) {
			c, err := newCalculation(uc.Input.request(), noon)
			must(t, err)
			stages[uc.Stage](t, uc, c)
		})
	}
}

func checkProposal(t *testing.T, uc upstreamCase, c *calculation) {
	proposals, err := c.proposeAll()
	must(t, err)
	got := proposals[0]
	checkFailure(t, uc, got.Failure)
	equal(t, "proposal", got.GetProposedReplicas(), ptr.Deref(uc.Expect.Replicas, 0))
	if uc.Expect.Utilization != nil {
		equal(t, "utilization", got.Current, fmt.Sprint(*uc.Expect.Utilization, "%"))
	} else if uc.Expect.Value != nil {
		level, err := quantity.Milli(got.Current)
		must(t, err)
		equal(t, "value", level, *uc.Expect.Value)
	}
}

func checkFailure(t *testing.T, uc upstreamCase, failure string) {
	for wanted := range strings.SplitSeq(upstreamErrors[uc.Expect.Error], "|") {
		if strings.Contains(failure, wanted) && (failure == "") == (uc.Expect.Error == "") {
			return
		}
	}
	t.Errorf("failure is %q, want %q", failure, uc.Expect.Error)
}

func checkSync(t *testing.T, uc upstreamCase, _ *calculation) {
	reply, err := Calculate(uc.Input.request(), noon)
	must(t, err)
	equal(t, "replicas", reply.GetDesiredReplicas(), *uc.Expect.Replicas)
	if _, reason, stated := strings.Cut(uc.Expect.Conditions["ScalingLimited"], "/"); stated {
		equal(t, "limit", cmp.Or(upstreamLimits[reply.GetLimit()], "DesiredWithinRange"), reason)
	}
	if active, stated := uc.Expect.Conditions["ScalingActive"]; stated {
		equal(t, "basis", upstreamActivity[reply.GetBasis()], active)
	}
	if uc.Expect.Conditions["AbleToScale"] == "True/ScaleDownStabilized" {
		equal(t, "limit", reply.GetLimit(), plimsollv1.ReplicaLimit_REPLICA_LIMIT_SCALE_DOWN_WINDOW)
	}
}

func checkLimit(t *testing.T, uc upstreamCase, c *calculation) {
	if c.minimum = *uc.Input.MinReplicas; uc.Input.MaxReplicas > 0 {
		c.maximum = uc.Input.MaxReplicas
	}
	equal(t, "replicas", c.limit(uc.Input.Proposal), *uc.Expect.Replicas)
	if uc.Expect.Reason != "" {
		equal(t, "limit", cmp.Or(upstreamLimits[c.reply.GetLimit()], "DesiredWithinRange"), uc.Expect.Reason)
	}
}

func checkStabilize(t *testing.T, uc upstreamCase, c *calculation) {
	equal(t, "replicas", c.stabilize(uc.Input.Proposal, uc.Input.Proposal > c.current), *uc.Expect.Replicas)
}

func checkRequest(t *testing.T, uc upstreamCase, c *calculation) {
	request, err := requestOf(c.pods[0], c.metrics[0].GetResource())
	failure, _ := err.(metricError) //nolint:errorlint // It is never wrapped.
	checkFailure(t, uc, string(failure))
	equal(t, "request", request, ptr.Deref(uc.Expect.Request, 0))
}

func checkGroup(t *testing.T, uc upstreamCase, c *calculation) {
	_, sampled, err := sampleOf(c.metrics[0], c.pods[0])
	must(t, err)
	equal(t, "group", []string{"ready", "unready", "missing", "ignored"}[c.groupOf(c.metrics[0], c.pods[0], sampled)], uc.Expect.Group)
}

func (in upstreamInput) request() *plimsollv1.GetDesiredReplicasRequest {
	r := &plimsollv1.GetDesiredReplicasRequest{
		CurrentReplicas: &in.CurrentReplicas, ObservedReplicas: in.StatusReplicas, MaxReplicas: max(in.MaxReplicas, 1), History: in.history(),
	}
	if len(in.Metrics) > 0 {
		r.MinReplicas = in.MinReplicas
	} else {
		in.Metrics = []upstreamMetric{{Type: "Resource", TargetType: "Utilization", Target: 1, Resource: cmp.Or(in.Resource, "cpu"), Container: in.Container}}
	}
	if in.ScaledToZero {
		r.ZeroCause = plimsollv1.ZeroCause_ZERO_CAUSE_AUTOSCALER
	}
	if in.Settings != nil {
		r.CpuInitializationPeriod = durationpb.New(seconds(in.Settings.CPUInitializationSeconds))
		r.InitialReadinessDelay = durationpb.New(seconds(in.Settings.InitialReadinessDelaySeconds))
	}
	if in.Behavior != nil {
		r.Behavior = &plimsollv1.Behavior{ScaleUp: in.Behavior.ScaleUp.rules(), ScaleDown: in.Behavior.ScaleDown.rules()}
	} else if in.Tolerance != nil {
		r.Behavior = &plimsollv1.Behavior{
			ScaleUp: &plimsollv1.ScalingRules{Tolerance: string(in.Tolerance.Up)}, ScaleDown: &plimsollv1.ScalingRules{Tolerance: string(in.Tolerance.Down)},
		}
	}
	for _, m := range in.Metrics {
		r.Metrics = append(r.Metrics, m.metric())
	}
	for _, pod := range in.Pods {
		r.Pods = append(r.Pods, pod.replica())
	}
	for _, usage := range in.StraySamples {
		r.Pods = append(r.Pods, &plimsollv1.Replica{
			Phase: plimsollv1.ReplicaPhase_REPLICA_PHASE_UNLISTED, Containers: []*plimsollv1.ReplicaContainer{{Usage: millis(map[string]int64{"cpu": usage})}},
		})
	}
	return r
}

func (in upstreamInput) history() *plimsollv1.ReplicaHistory {
	if in.Recommendations == nil && in.ScaleEvents == nil {
		return nil
	}
	history := &plimsollv1.ReplicaHistory{}
	for _, r := range in.Recommendations {
		history.Recommendations = append(history.Recommendations, &plimsollv1.Recommendation{Replicas: r.Replicas, Time: ago(r.AgeSeconds)})
	}
	for _, e := range in.ScaleEvents {
		history.ScaleEvents = append(history.ScaleEvents, &plimsollv1.ScaleEvent{Change: e.Change, Time: ago(e.AgeSeconds)})
	}
	return history
}

func (u *upstreamRules) rules() *plimsollv1.ScalingRules {
	if u == nil {
		return nil
	}
	rules := &plimsollv1.ScalingRules{
		StabilizationWindowSeconds: u.StabilizationWindowSeconds, Tolerance: string(u.Tolerance),
		SelectPolicy: plimsollv1.SelectPolicy(plimsollv1.SelectPolicy_value["SELECT_POLICY_"+strings.ToUpper(u.SelectPolicy)]),
	}
	for _, p := range u.Policies {
		policy := &plimsollv1.ScalingPolicy{PeriodSeconds: p.PeriodSeconds, Change: &plimsollv1.ScalingPolicy_Pods{Pods: p.Value}}
		if p.Type == "Percent" {
			policy.Change = &plimsollv1.ScalingPolicy_Percent{Percent: p.Value}
		}
		rules.Policies = append(rules.Policies, policy)
	}
	return rules
}

func (u upstreamMetric) metric() *plimsollv1.Metric {
	m := &plimsollv1.Metric{Target: map[string]*plimsollv1.MetricTarget{
		"Utilization":  {Level: &plimsollv1.MetricTarget_AverageUtilization{AverageUtilization: int32(u.Target)}},
		"AverageValue": {Level: &plimsollv1.MetricTarget_AverageValue{AverageValue: milli(u.Target)}},
		"Value":        {Level: &plimsollv1.MetricTarget_Value{Value: milli(u.Target)}},
	}[u.TargetType]}
	var values []string
	for _, value := range u.Values {
		values = append(values, milli(value))
	}
	switch u.Type {
	case "Pods":
		m.Source = &plimsollv1.Metric_Pods{Pods: &plimsollv1.PodsMetric{Name: "qps"}}
	case "Object":
		m.Source = &plimsollv1.Metric_Object{Object: &plimsollv1.ObjectMetric{Name: "qps", Value: strings.Join(values, "")}}
	case "External":
		m.Source = &plimsollv1.Metric_External{External: &plimsollv1.ExternalMetric{Name: "qps", Values: values}}
	default:
		m.Source = &plimsollv1.Metric_Resource{Resource: &plimsollv1.ResourceMetric{Name: u.Resource, Container: u.Container}}
	}
	if u.FetchFails {
		m.Failure = "down"
	}
	return m
}

func (u upstreamPod) replica() *plimsollv1.Replica {
	age, err := strconv.ParseInt(cmp.Or(string(u.AgeSeconds), "3600"), 10, 32)
	r := &plimsollv1.Replica{
		Count: u.Count, Requests: millis(u.PodRequests),
		Phase:     plimsollv1.ReplicaPhase(plimsollv1.ReplicaPhase_value["REPLICA_PHASE_"+strings.ToUpper(u.Phase)]),
		StartTime: ago(int32(age)), ReadyChangeTime: ago(ptr.Deref(u.ReadyAgeSeconds, int32(age))),
		SampleTime: ago(u.SampleAgeSeconds), SampleWindow: durationpb.New(seconds(ptr.Deref(u.SampleWindowSeconds, 60))),
	}
	if u.Ready == "absent" || err != nil {
		r.Readiness = plimsollv1.Readiness_READINESS_UNREPORTED
	} else if u.Ready == "False" {
		r.Readiness = plimsollv1.Readiness_READINESS_UNREADY
	}
	if u.Deleting {
		r.DeleteTime = ago(0)
	}
	if u.PodsMetric != nil {
		r.Values = millis(map[string]int64{"qps": *u.PodsMetric})
	}
	for _, c := range u.Containers {
		r.Containers = append(r.Containers, &plimsollv1.ReplicaContainer{
			Name: c.Name, Requests: millis(c.Requests), Usage: millis(c.Usage),
			Role: plimsollv1.ContainerRole(plimsollv1.ContainerRole_value["CONTAINER_ROLE_"+strings.ToUpper(c.Kind)]),
		})
	}
	return r
}

func ago(age int32) *timestamppb.Timestamp {
	return timestamppb.New(noon.Add(-time.Duration(age) * time.Second))
}

func milli(n int64) string { return fmt.Sprint(n, "m") }

func millis(amounts map[string]int64) map[string]string {
	texts := map[string]string{}
	for name, n := range amounts {
		texts[name] = milli(n)
	}
	return texts
}
