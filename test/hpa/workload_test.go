package hpa

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/cluster"
)

const namespace = metav1.NamespaceDefault

// workload is one case, written out twice: as objects and metrics for the cluster, and as a request.
// It steers clear of what differs between Kubernetes versions: overhead, absent containers and zero.
type workload struct {
	name    string
	random  *rand.Rand
	request *plimsollv1.GetDesiredReplicasRequest
	spec    autoscalingv2.HorizontalPodAutoscalerSpec
	pods    []*corev1.Pod
	samples []func(*cluster.Metrics)
}

func generate(name string, random *rand.Rand) *workload {
	w := &workload{name: name, random: random}
	current := 1 + random.Int32N(7)
	minimum, maximum := pick[int32](w, 1, 1, 1, 1, 1, 2, 3), pick[int32](w, 5, 9, 100, 100, 100)
	w.request = &plimsollv1.GetDesiredReplicasRequest{
		CurrentReplicas: &current, ObservedReplicas: new(current + pick[int32](w, 0, 0, 0, 1, -1)), MinReplicas: &minimum, MaxReplicas: maximum,
		History: &plimsollv1.ReplicaHistory{}, // The stock controller's own window is zero here.
	}
	w.spec = autoscalingv2.HorizontalPodAutoscalerSpec{
		ScaleTargetRef: autoscalingv2.CrossVersionObjectReference{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: name},
		MinReplicas:    &minimum, MaxReplicas: maximum,
	}
	// A load of 100 puts every metric at about its target.
	load := pick(w, 10, 30, 60, 85, 100, 115, 140, 200, 450)
	for i := range pick(w, current, current, current, current+1, max(current-1, 1)) {
		w.addPod(fmt.Sprint(name, "-", i), load)
	}
	for i := range pick(w, 1, 1, 1, 2, 3) {
		w.addMetric(fmt.Sprint(name, "-metric-", i), load)
	}
	if w.oneIn(2) {
		w.spec.Behavior, w.request.Behavior, w.request.History = &autoscalingv2.HorizontalPodAutoscalerBehavior{}, &plimsollv1.Behavior{}, nil
		w.spec.Behavior.ScaleUp, w.request.Behavior.ScaleUp = w.rules()
		w.spec.Behavior.ScaleDown, w.request.Behavior.ScaleDown = w.rules()
	}
	return w
}

func pick[T any](w *workload, choices ...T) T { return choices[w.random.IntN(len(choices))] }

func (w *workload) oneIn(n int) bool { return w.random.IntN(n) == 0 }

// about returns load percent of a level, give or take a fifth.
func (w *workload) about(load, level int) int {
	return level * load * (80 + w.random.IntN(41)) / 10_000
}

func (w *workload) addPod(name string, load int) {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{"app": w.name}}}
	replica := &plimsollv1.Replica{Name: name, SampleWindow: durationpb.New(15 * time.Second), Values: map[string]string{}}
	sampled := !w.oneIn(9)
	add := func(name string, role plimsollv1.ContainerRole) corev1.Container {
		container := &plimsollv1.ReplicaContainer{Name: name, Role: role}
		if !w.oneIn(90) {
			container.Requests = map[string]string{"cpu": pick(w, "400m", "500m", "625m"), "memory": "1000Mi"}
		}
		if sampled && role != plimsollv1.ContainerRole_CONTAINER_ROLE_INIT {
			usage := cluster.Usage{CPU: fmt.Sprint(w.about(load, 250_000_123), "n"), Memory: fmt.Sprint(w.about(load, 512_000), "Ki")}
			container.Usage = map[string]string{"cpu": usage.CPU, "memory": usage.Memory}
			w.samples = append(w.samples, func(m *cluster.Metrics) { m.SetUsage(namespace, pod.Name, name, usage) })
		}
		replica.Containers = append(replica.Containers, container)
		return corev1.Container{Name: name, Image: "app", Resources: corev1.ResourceRequirements{Requests: resources(container.Requests)}}
	}
	if w.oneIn(4) {
		sidecar := add("sidecar", plimsollv1.ContainerRole_CONTAINER_ROLE_SIDECAR)
		sidecar.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
		pod.Spec.InitContainers = append(pod.Spec.InitContainers, sidecar)
	}
	if w.oneIn(4) {
		pod.Spec.InitContainers = append(pod.Spec.InitContainers, add("setup", plimsollv1.ContainerRole_CONTAINER_ROLE_INIT))
	}
	pod.Spec.Containers = []corev1.Container{add("app", plimsollv1.ContainerRole_CONTAINER_ROLE_REGULAR)}
	if w.oneIn(6) && cluster.AtLeast(34) {
		replica.Requests = pick(w, map[string]string{"cpu": "1250m"}, map[string]string{"memory": "2Gi"})
		pod.Spec.Resources = &corev1.ResourceRequirements{Requests: resources(replica.Requests)}
	}
	w.setState(pod, replica)
	w.pods, w.request.Pods = append(w.pods, pod), append(w.request.Pods, replica)
}

func (w *workload) setState(pod *corev1.Pod, replica *plimsollv1.Replica) {
	now := time.Now().Truncate(time.Second)
	started, changed := now.Add(-time.Hour), now.Add(-time.Hour+10*time.Second)
	phase, ready := corev1.PodRunning, corev1.ConditionTrue
	switch w.random.IntN(26) {
	case 0:
		phase, ready = corev1.PodPending, ""
	case 1:
		phase, ready = pick(w, corev1.PodFailed, corev1.PodSucceeded), corev1.ConditionFalse
	case 2:
		replica.DeleteTime, pod.Finalizers = timestamppb.New(now), []string{"example.com/stay"}
	case 3: // Never ready.
		ready = corev1.ConditionFalse
	case 4: // No longer ready.
		ready, changed = corev1.ConditionFalse, now.Add(-time.Minute)
	case 5:
		ready = pick(w, corev1.ConditionUnknown, "")
	case 6: // Young, and ready for longer than a sample's window.
		started, changed = now.Add(-30*time.Second), now.Add(-25*time.Second)
	case 7: // Young, and not for that long whenever the sample is taken.
		started, changed = now, now.Add(time.Hour)
	}
	pod.Status = corev1.PodStatus{Phase: phase, StartTime: new(metav1.NewTime(started))}
	if ready != "" {
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: ready, LastTransitionTime: metav1.NewTime(changed)}}
	}
	replica.Phase = plimsollv1.ReplicaPhase(plimsollv1.ReplicaPhase_value["REPLICA_PHASE_"+strings.ToUpper(string(phase))])
	replica.StartTime, replica.ReadyChangeTime = timestamppb.New(started), timestamppb.New(changed)
	replica.Readiness = map[corev1.ConditionStatus]plimsollv1.Readiness{
		corev1.ConditionTrue: plimsollv1.Readiness_READINESS_READY, corev1.ConditionFalse: plimsollv1.Readiness_READINESS_UNREADY,
		corev1.ConditionUnknown: plimsollv1.Readiness_READINESS_UNKNOWN, "": plimsollv1.Readiness_READINESS_UNREPORTED,
	}[ready]
}

func (w *workload) addMetric(name string, load int) {
	var spec autoscalingv2.MetricSpec
	metric, id := &plimsollv1.Metric{}, autoscalingv2.MetricIdentifier{Name: name}
	source := w.random.IntN(7)
	switch {
	case source < 4:
		spec = w.resourceMetric(metric)
	case source == 4:
		spec = autoscalingv2.MetricSpec{Type: "Pods", Pods: &autoscalingv2.PodsMetricSource{Metric: id, Target: level(metric, "AverageValue", "10")}}
		metric.Source = &plimsollv1.Metric_Pods{Pods: &plimsollv1.PodsMetric{Name: name}}
		for _, replica := range w.request.Pods {
			if value := fmt.Sprint(w.about(load, 10_000), "m"); !w.oneIn(7) {
				replica.Values[name] = value
				w.samples = append(w.samples, func(m *cluster.Metrics) { m.SetCustom(namespace, "pods", replica.Name, name, value) })
			}
		}
	default:
		target := level(metric, "Value", "100")
		if w.oneIn(2) {
			target = level(metric, "AverageValue", fmt.Sprint(100_000/w.request.GetCurrentReplicas(), "m"))
		}
		spec = w.singleValueMetric(metric, id, target, load)
	}
	if source >= 4 && w.oneIn(7) {
		metric.Failure = "down"
		w.samples = append(w.samples, func(m *cluster.Metrics) { m.SetFailing(namespace, name, true) })
	}
	w.spec.Metrics, w.request.Metrics = append(w.spec.Metrics, spec), append(w.request.Metrics, metric)
}

func (w *workload) resourceMetric(metric *plimsollv1.Metric) autoscalingv2.MetricSpec {
	name, container := pick(w, corev1.ResourceCPU, corev1.ResourceCPU, corev1.ResourceMemory), pick(w, "", "", "app")
	metric.Source = &plimsollv1.Metric_Resource{Resource: &plimsollv1.ResourceMetric{Name: string(name), Container: container}}
	target := level(metric, "AverageValue", map[corev1.ResourceName]string{"cpu": "250m", "memory": "500Mi"}[name])
	if percent := pick[int32](w, 0, 45, 50, 50, 120); percent > 0 {
		target = autoscalingv2.MetricTarget{Type: "Utilization", AverageUtilization: &percent}
		metric.Target.Level = &plimsollv1.MetricTarget_AverageUtilization{AverageUtilization: percent}
	}
	if container == "" {
		return autoscalingv2.MetricSpec{Type: "Resource", Resource: &autoscalingv2.ResourceMetricSource{Name: name, Target: target}}
	}
	return autoscalingv2.MetricSpec{Type: "ContainerResource", ContainerResource: &autoscalingv2.ContainerResourceMetricSource{Name: name, Container: container, Target: target}}
}

func (w *workload) singleValueMetric(metric *plimsollv1.Metric, id autoscalingv2.MetricIdentifier, target autoscalingv2.MetricTarget, load int) autoscalingv2.MetricSpec {
	if w.oneIn(2) {
		value := fmt.Sprint(w.about(load, 100_000), "m")
		metric.Source = &plimsollv1.Metric_Object{Object: &plimsollv1.ObjectMetric{Name: id.Name, Value: value}}
		w.samples = append(w.samples, func(m *cluster.Metrics) { m.SetCustom(namespace, "services", w.name, id.Name, value) })
		service := autoscalingv2.CrossVersionObjectReference{APIVersion: "v1", Kind: "Service", Name: w.name}
		return autoscalingv2.MetricSpec{Type: "Object", Object: &autoscalingv2.ObjectMetricSource{DescribedObject: service, Metric: id, Target: target}}
	}
	values := []string{fmt.Sprint(w.about(load, 70)), fmt.Sprint(w.about(load, 30_000), "m")}
	metric.Source = &plimsollv1.Metric_External{External: &plimsollv1.ExternalMetric{Name: id.Name, Values: values}}
	for i, value := range values {
		w.samples = append(w.samples, func(m *cluster.Metrics) {
			m.SetExternal(namespace, id.Name, map[string]string{"shard": fmt.Sprint(i)}, value)
		})
	}
	return autoscalingv2.MetricSpec{Type: "External", External: &autoscalingv2.ExternalMetricSource{Metric: id, Target: target}}
}

// level gives the metric a target, and returns the same for the HPA.
func level(metric *plimsollv1.Metric, kind autoscalingv2.MetricTargetType, value string) autoscalingv2.MetricTarget {
	if kind == "Value" {
		metric.Target = &plimsollv1.MetricTarget{Level: &plimsollv1.MetricTarget_Value{Value: value}}
		return autoscalingv2.MetricTarget{Type: kind, Value: new(resource.MustParse(value))}
	}
	metric.Target = &plimsollv1.MetricTarget{Level: &plimsollv1.MetricTarget_AverageValue{AverageValue: value}}
	return autoscalingv2.MetricTarget{Type: kind, AverageValue: new(resource.MustParse(value))}
}

func (w *workload) rules() (*autoscalingv2.HPAScalingRules, *plimsollv1.ScalingRules) {
	window, selection := pick[int32](w, 0, 0, 0, 0, 0, 600), pick[autoscalingv2.ScalingPolicySelect](w, "Max", "Max", "Max", "Min", "Min", "Disabled")
	spec := &autoscalingv2.HPAScalingRules{StabilizationWindowSeconds: &window, SelectPolicy: &selection}
	rules := &plimsollv1.ScalingRules{
		StabilizationWindowSeconds: &window, Tolerance: pick(w, "", "", "0", "50m", "0.3"),
		SelectPolicy: plimsollv1.SelectPolicy(plimsollv1.SelectPolicy_value["SELECT_POLICY_"+strings.ToUpper(string(selection))]),
	}
	if !hasTolerance() {
		rules.Tolerance = ""
	}
	if rules.Tolerance != "" {
		spec.Tolerance = new(resource.MustParse(rules.Tolerance))
	}
	for range w.random.IntN(3) {
		policy := autoscalingv2.HPAScalingPolicy{Type: "Pods", Value: 1 + w.random.Int32N(4), PeriodSeconds: 60}
		ours := &plimsollv1.ScalingPolicy{PeriodSeconds: 60, Change: &plimsollv1.ScalingPolicy_Pods{Pods: policy.Value}}
		if w.oneIn(2) {
			policy.Type, policy.Value = "Percent", pick[int32](w, 10, 20, 50, 80, 300)
			ours.Change = &plimsollv1.ScalingPolicy_Percent{Percent: policy.Value}
		}
		spec.Policies, rules.Policies = append(spec.Policies, policy), append(rules.Policies, ours)
	}
	return spec, rules
}

func resources(amounts map[string]string) corev1.ResourceList {
	list := corev1.ResourceList{}
	for name, amount := range amounts {
		list[corev1.ResourceName(name)] = resource.MustParse(amount)
	}
	return list
}

func (w *workload) create(ctx context.Context, c *cluster.Cluster) error {
	labels := w.pods[0].Labels
	set := &appsv1.ReplicaSet{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: w.name}, Spec: appsv1.ReplicaSetSpec{
		Replicas: new(w.request.GetCurrentReplicas()), Selector: &metav1.LabelSelector{MatchLabels: labels},
		Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: *w.pods[0].Spec.DeepCopy()},
	}}
	if err := c.Objects.Create(ctx, set); err != nil {
		return err
	}
	set.Status.Replicas = w.request.GetObservedReplicas()
	if err := c.Objects.Status().Update(ctx, set); err != nil {
		return err
	}
	for _, sample := range w.samples {
		sample(c.Metrics)
	}
	pods := c.Client.CoreV1().Pods(namespace)
	for _, pod := range w.pods {
		stored, err := pods.Create(ctx, pod, metav1.CreateOptions{})
		if err != nil {
			return err
		}
		stored.Status = pod.Status
		if _, err = pods.UpdateStatus(ctx, stored, metav1.UpdateOptions{}); err == nil && len(pod.Finalizers) > 0 {
			err = pods.Delete(ctx, pod.Name, metav1.DeleteOptions{})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *workload) createHPA(ctx context.Context, c *cluster.Cluster) error {
	return c.Objects.Create(ctx, &autoscalingv2.HorizontalPodAutoscaler{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: w.name}, Spec: w.spec})
}
