package whatif

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	schedulingv1beta1 "k8s.io/api/scheduling/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kubejson "sigs.k8s.io/json"

	"github.com/plimsoll-autoscaler/plimsoll/internal/document"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/capacity"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/podgroup"
)

// readAlphaGroups reads the pod groups of the versions that have no Go type, or another than v1beta1's.
func (in *input) readAlphaGroups(d document.Document, data []byte, kind schema.GroupVersionKind) error {
	groups, err := podgroup.Read(kind, data)
	if err != nil {
		return fmt.Errorf("line %d: %s: %w", d.Line, kind.Kind, err)
	}
	for _, group := range groups {
		if err := in.keep(group); err != nil {
			return fmt.Errorf("line %d: the %s %w", d.Line, kind.Kind, err)
		}
	}
	return nil
}

// relinked returns a document in which a Kubernetes 1.35 pod names its group as later ones do.
func relinked(d document.Document, data []byte) (document.Document, []byte) {
	var content map[string]any
	if !bytes.Contains(data, []byte(`"podGroup"`)) || kubejson.UnmarshalCaseSensitivePreserveInts(data, &content) != nil || !podgroup.Relink(content) {
		return d, data
	}
	data, _ = json.Marshal(content) // It was JSON a moment ago.
	return d.WithJSON(data), data
}

// keepGangOf makes the pod group that the Job controller would make for a new Job that asks to be a gang.
func (in *input) keepGangOf(job *batchv1.Job) {
	asked := job.Spec.Scheduling
	if job.UID != "" || job.Spec.Template.Spec.SchedulingGroup != nil || asked == nil || asked.SchedulingPolicy == nil || asked.SchedulingPolicy.Gang == nil {
		return
	}
	group := &schedulingv1beta1.PodGroup{ObjectMeta: metav1.ObjectMeta{Namespace: job.Namespace, Name: job.Name}}
	group.SetGroupVersionKind(schedulingv1beta1.SchemeGroupVersion.WithKind("PodGroup"))
	group.Spec.SchedulingPolicy.Gang = &schedulingv1beta1.GangSchedulingPolicy{MinCount: *cmp.Or(asked.SchedulingPolicy.Gang.MinCount, job.Spec.Parallelism, new(int32(1)))}
	if constraints := asked.SchedulingConstraints; constraints != nil && len(constraints.Topology) > 0 {
		topology := []schedulingv1beta1.TopologyConstraint{{Key: constraints.Topology[len(constraints.Topology)-1].Key}}
		group.Spec.SchedulingConstraints = &schedulingv1beta1.PodGroupSchedulingConstraints{Topology: topology}
	}
	job.Spec.Template.Spec.SchedulingGroup = &corev1.PodSchedulingGroup{PodGroupName: &group.Name}
	in.objects = append(in.objects, group)
}

// noteUnserved says so if a request or a buffer is another autoscaler's.
func (in *input) noteUnserved(o object) {
	if served, asks := o.(interface{ Served() bool }); asks && !served.Served() {
		in.note("%s is not counted, as its class or strategy is not one of Plimsoll's: %s, %s and %s.",
			keyOf(o), capacity.CheckCapacity, capacity.AtomicScaleUp, capacity.ActiveCapacity)
	}
}
