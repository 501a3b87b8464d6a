package plannertest

import (
	"slices"
	"strings"

	"google.golang.org/protobuf/types/known/timestamppb"
	schedulingv1beta1 "k8s.io/api/scheduling/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/capacity"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// PodGroup returns a gang that needs so many pods.
func PodGroup(name string, minCount int) *schedulingv1beta1.PodGroup {
	group := &schedulingv1beta1.PodGroup{ObjectMeta: metav1.ObjectMeta{Namespace: Namespace, Name: name}}
	group.Spec.SchedulingPolicy.Gang = &schedulingv1beta1.GangSchedulingPolicy{MinCount: int32(minCount)}
	return group
}

// gangFits tells whether enough of an app's pods could be bound at once. It leaves them unbound.
func (w *World) gangFits(d *deployment) bool {
	missing := d.Gang - count(d.pods, (*replica).running)
	for _, r := range d.pods {
		if missing <= 0 || !r.waiting() {
			continue
		}
		at := slices.IndexFunc(w.names, func(name string) bool { return w.fits(d, w.hosts[name]) })
		if at < 0 || d.Unschedulable {
			break
		}
		h := w.hosts[w.names[at]]
		r.device = h.freeDevice()
		r.host, h.pods = h, append(h.pods, r)
		defer func() { r.host, h.pods = nil, h.pods[:len(h.pods)-1] }()
		missing--
	}
	return missing <= 0
}

// RequestKey returns the key of the workload that stands for a ProvisioningRequest.
func RequestKey(name string) string { return capacity.RequestKind + "/" + Namespace + "/" + name }

// Request makes a ProvisioningRequest with a pod set for each app's replicas. It deploys none of them.
func (w *World) Request(name string, class plimsollv1.CapacityClass, apps ...App) {
	w.PutRequest(RequestKey(name), &plimsollv1.CapacityRequest{Class: class}, apps...)
}

// PutRequest adds a request or a buffer, with a pod set for each app's replicas.
func (w *World) PutRequest(key string, request *plimsollv1.CapacityRequest, apps ...App) {
	request.Uid, request.CreateTime = key+"@"+w.Now.String(), timestamppb.New(w.Now)
	for _, app := range apps {
		app.Name += "-template"
		w.cluster.classes.put(app.Class().GetId(), app.Class())
		request.PodSets = append(request.PodSets, &plimsollv1.PodSet{ClassId: app.Class().GetId(), Count: int32(app.Replicas)})
	}
	w.logf("request %s", key)
	w.cluster.workloads.put(key, &plimsollv1.Workload{Key: key, CapacityRequest: request})
	delete(w.answers, key)
}

// Withdraw deletes a request or a buffer.
func (w *World) Withdraw(key string) { w.cluster.workloads.remove(key) }

// Answer returns what was last written to the status of a request or a buffer.
func (w *World) Answer(key string) *plimsollv1.CapacityStatus { return w.answers[key] }

// writeAnswers does as the controller does: a provisioned request says since when, and one that is over is no longer sent.
func (w *World) writeAnswers() {
	for _, status := range w.Plan.GetCapacityStatuses() {
		key := status.GetKey()
		if fault := reasonFault(status.GetReason()); fault != "" {
			w.forbid(status.String(), fault)
		}
		if w.answers[key].GetState() != status.GetState() {
			w.logf("%s is %s: %s", key, status.GetState(), status.GetReason().GetMessage())
		}
		if w.answers == nil {
			w.answers = map[string]*plimsollv1.CapacityStatus{}
		}
		w.answers[key] = status
		switch status.GetState() {
		case plimsollv1.CapacityState_CAPACITY_STATE_EXPIRED, plimsollv1.CapacityState_CAPACITY_STATE_FAILED:
			w.Withdraw(key)
		case plimsollv1.CapacityState_CAPACITY_STATE_MET:
			w.cluster.workloads.edit(key, func(workload *plimsollv1.Workload) {
				if request := workload.GetCapacityRequest(); request.GetProvisionTime() == nil && strings.HasPrefix(key, capacity.RequestKind) {
					request.ProvisionTime = timestamppb.New(w.Now)
				}
			})
		default:
		}
	}
}
