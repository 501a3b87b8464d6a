package plannertest

import (
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"
	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"

	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// publish sends the workload as a controller would. Only a pod shows what admission does to its template.
func (w *World) publish(d *deployment) {
	if d.Key() == "" {
		return
	}
	workload := d.Workload()
	workload.TemplateClassId = d.template.GetId()
	if len(d.pods) == 0 {
		workload.ClassId, workload.ClassPredicted = d.template.GetId(), !d.isDaemon()
	} else {
		workload.AdmittedRequests = d.lowered
	}
	if d.Ordered && d.Volume != nil {
		workload.ClassId, workload.ClassPredicted = "", false
	}
	if since := d.stalledSince(); !since.IsZero() {
		workload.StallTime = timestamppb.New(since)
	}
	w.cluster.workloads.put(d.Key(), workload)
}

// stalledSince returns since when a bound pod that is not ready has held up the app's next, or zero.
func (d *deployment) stalledSince() (since time.Time) {
	if !d.Ordered || len(d.pods) >= d.Replicas {
		return since
	}
	for _, r := range d.pods {
		if r.host != nil && !r.ready && (since.IsZero() || r.readyChanged.Before(since)) {
			since = r.readyChanged
		}
	}
	return since
}

// loweredRequests returns all that an admitted pod requests, if any of it is less than was written.
func loweredRequests(written, admitted *corev1.Pod) map[string]string {
	requests, lowered := resourcehelper.PodRequests(admitted, resourcehelper.PodResourcesOptions{}), false
	for name, quantity := range resourcehelper.PodRequests(written, resourcehelper.PodResourcesOptions{}) {
		lowered = lowered || quantity.Cmp(requests[name]) > 0
	}
	if !lowered {
		return nil
	}
	texts := map[string]string{}
	for name, quantity := range requests {
		texts[string(name)] = quantity.String()
	}
	return texts
}

func (w *World) setPodReady(r *replica, ready bool) {
	if r.gone || (r.ready == ready && !r.readyChanged.IsZero()) {
		return
	}
	r.ready, r.readyChanged = ready, w.Now
	health := plimsollv1.PodHealth_POD_HEALTH_UNREADY
	if ready {
		health = plimsollv1.PodHealth_POD_HEALTH_UNSPECIFIED
	}
	if w.cluster.pods.live[r.key].GetHealth() != health {
		w.cluster.pods.edit(r.key, func(pod *plimsollv1.Pod) { pod.Health = health })
	}
	if r.app.Ordered {
		w.publish(r.app)
	}
}
