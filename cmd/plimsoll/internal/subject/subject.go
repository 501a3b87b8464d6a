// Package subject finds the pod, node, group or workload that a person names.
package subject

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/plimsoll-autoscaler/plimsoll/internal/wire"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// Kind is a kind of thing that GetPlan can explain.
type Kind string

// The kinds.
const (
	Pod      Kind = "pod"
	Node     Kind = "node"
	Group    Kind = "group"
	Workload Kind = "workload"
)

// GetPlan answers the RPC of that name.
type GetPlan func(context.Context, *plimsollv1.GetPlanRequest) (*plimsollv1.GetPlanResponse, error)

// Check refuses a name that cannot be one of this kind.
func (k Kind) Check(name string) error {
	parts := strings.Split(name, "/")
	switch {
	case name == "":
		return fmt.Errorf("the %s's name is empty", k)
	case k == Pod && (len(parts) > 2 || slices.Contains(parts, "")):
		return fmt.Errorf("%q is not NAME or NAMESPACE/NAME", name)
	case k == Workload && (len(parts) > 3 || slices.Contains(parts, "")):
		return fmt.Errorf("%q is not NAME, KIND/NAME, NAMESPACE/NAME or KIND/NAMESPACE/NAME", name)
	}
	return nil
}

// Ask gets the report on the named subject, and returns it with the request that it answers.
func (k Kind) Ask(ctx context.Context, getPlan GetPlan, namespace, name string) (*plimsollv1.GetPlanRequest, *plimsollv1.GetPlanResponse, error) {
	request := &plimsollv1.GetPlanRequest{}
	switch k {
	case Pod:
		if !strings.Contains(name, "/") {
			name = namespace + "/" + name
		}
		request.Subject = &plimsollv1.GetPlanRequest_Pod{Pod: name}
	case Node:
		// kubectl get -o name writes it so.
		request.Subject = &plimsollv1.GetPlanRequest_Node{Node: strings.TrimPrefix(name, "node/")}
	case Group:
		request.Subject = &plimsollv1.GetPlanRequest_Group{Group: name}
	case Workload:
		all, err := getPlan(ctx, &plimsollv1.GetPlanRequest{View: plimsollv1.PlanView_PLAN_VIEW_FULL})
		if err != nil {
			return nil, nil, err
		}
		key, err := findWorkload(k.Names(all.GetReport()), namespace, name)
		if err != nil {
			return nil, nil, err
		}
		request.Subject = &plimsollv1.GetPlanRequest_Workload{Workload: key}
	}
	reply, err := getPlan(ctx, request)
	if k == Node && wire.ReasonOf(err) == wire.SubjectNotFound {
		past := &plimsollv1.GetPlanRequest{Subject: request.GetSubject(), View: plimsollv1.PlanView_PLAN_VIEW_HISTORY}
		// If the history cannot be had either, the first error says the most.
		if history, _ := getPlan(ctx, past); len(history.GetReport().GetOutcomes()) > 0 {
			return past, history, nil
		}
	}
	return request, reply, err
}

// HistoryRequest asks for the history of what the words name, as in "node NAME", "node/NAME" or "group ID". No words name all.
func HistoryRequest(words []string) (*plimsollv1.GetPlanRequest, error) {
	request := &plimsollv1.GetPlanRequest{View: plimsollv1.PlanView_PLAN_VIEW_HISTORY}
	if len(words) == 0 {
		return request, nil
	}
	kind, name, _ := strings.Cut(strings.Join(words, "/"), "/")
	switch kind = strings.TrimSuffix(kind, "s"); {
	case len(words) > 2 || name == "" || (Kind(kind) != Node && Kind(kind) != Group):
		return nil, fmt.Errorf(`%q is not "node NAME" or "group ID"`, strings.Join(words, " "))
	case Kind(kind) == Node:
		request.Subject = &plimsollv1.GetPlanRequest_Node{Node: strings.TrimPrefix(name, "node/")}
	default:
		request.Subject = &plimsollv1.GetPlanRequest_Group{Group: name}
	}
	return request, nil
}

// Names lists a full report's subjects of this kind. Of the pods, it names only those that wait.
func (k Kind) Names(report *plimsollv1.Report) (names []string) {
	switch k {
	case Pod:
		for _, waiting := range report.GetWaiting() {
			names = append(names, waiting.GetPods()...)
		}
	case Node:
		for _, node := range report.GetNodes() {
			names = append(names, node.GetName())
		}
	case Group:
		for _, group := range report.GetGroups() {
			names = append(names, group.GetId())
		}
	case Workload:
		for _, workload := range report.GetWorkloads() {
			names = append(names, workload.GetWorkload().GetKey())
		}
	}
	return names
}

func findWorkload(keys []string, namespace, name string) (string, error) {
	found := slices.DeleteFunc(keys, func(key string) bool { return !namesWorkload(key, namespace, name) })
	switch {
	case len(found) == 1:
		return found[0], nil
	case len(found) > 1:
		return "", fmt.Errorf("%q could be any of %s", name, strings.Join(found, ", "))
	case namespace != "":
		return "", fmt.Errorf("no workload %q in namespace %s", name, namespace)
	default:
		return "", fmt.Errorf("no workload %q in any namespace", name)
	}
}

func namesWorkload(key, namespace, name string) bool {
	have, want := strings.Split(key, "/"), strings.Split(name, "/")
	if len(have) != 3 || have[2] != want[len(want)-1] {
		return false
	}
	inNamespace := namespace == "" || namespace == have[1]
	switch len(want) {
	case 1:
		return inNamespace
	case 2:
		return want[0] == have[1] || (inNamespace && namesKind(have[0], want[0]))
	default:
		return want[1] == have[1] && namesKind(have[0], want[0])
	}
}

var shortKinds = map[string]string{
	"deploy": "Deployment", "sts": "StatefulSet", "ds": "DaemonSet", "rs": "ReplicaSet", "rc": "ReplicationController",
}

// namesKind accepts kubectl's spellings, such as deploy, deployments and deployment.apps.
func namesKind(kind, spelling string) bool {
	spelling, _, _ = strings.Cut(spelling, ".")
	return strings.EqualFold(spelling, kind) || strings.EqualFold(spelling, kind+"s") || shortKinds[spelling] == kind
}
