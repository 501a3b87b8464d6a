package whatif

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/plimsoll-autoscaler/plimsoll/internal/document"
)

// mostReplicas is several times the pods that a cluster holds.
const mostReplicas = 1_000_000

// workload is what the kinds that make pods have in common.
type workload struct {
	object
	template *corev1.PodTemplateSpec
	// replicas is nil where the manifest leaves the count open.
	replicas *int32
}

func workloadOf(o object) (w workload, ok bool) {
	switch o := o.(type) {
	case customWorkload:
		return workloadOf(o.StatefulSet)
	case *appsv1.Deployment:
		return workload{o, &o.Spec.Template, o.Spec.Replicas}, true
	case *appsv1.ReplicaSet:
		return workload{o, &o.Spec.Template, o.Spec.Replicas}, true
	case *appsv1.StatefulSet:
		return workload{o, &o.Spec.Template, o.Spec.Replicas}, true
	case *corev1.ReplicationController:
		return workload{o, cmp.Or(o.Spec.Template, &corev1.PodTemplateSpec{}), o.Spec.Replicas}, true
	case *appsv1.DaemonSet:
		return workload{o, &o.Spec.Template, new(int32(0))}, true
	case *batchv1.Job:
		return workload{o, &o.Spec.Template, new(podsAtOnce(o))}, true
	}
	return workload{}, false
}

func podsAtOnce(job *batchv1.Job) int32 {
	if ptr.Deref(job.Spec.Suspend, false) {
		return 0
	}
	parallelism := ptr.Deref(job.Spec.Parallelism, 1)
	return min(parallelism, ptr.Deref(job.Spec.Completions, parallelism))
}

// checkWorkload refuses what the API server would, where planning for it would mislead.
func checkWorkload(o object) error {
	if pod, isPod := o.(*corev1.Pod); isPod && len(pod.Spec.Containers) == 0 {
		return errors.New("has no containers")
	}
	w, isWorkload := workloadOf(o)
	switch replicas := ptr.Deref(w.replicas, 1); {
	case !isWorkload:
		return nil
	case len(w.template.Spec.Containers) == 0:
		return errors.New("has no containers in its pod template")
	case replicas < 0 || replicas > mostReplicas:
		return fmt.Errorf("asks for %d pods, which is not between 0 and %d", replicas, mostReplicas)
	}
	return nil
}

// replicaBounds are those of an HPA or a WorkloadScaler, which share these fields.
type replicaBounds struct {
	Metadata struct {
		Namespace string `json:"namespace"`
	} `json:"metadata"`
	Spec struct {
		Target autoscalingv2.CrossVersionObjectReference `json:"scaleTargetRef"`
		Min    *int32                                    `json:"minReplicas"`
		Max    int32                                     `json:"maxReplicas"`
	} `json:"spec"`
}

func (in *input) readScaler(d document.Document, data []byte) error {
	var bounds replicaBounds
	if err := json.Unmarshal(data, &bounds); err != nil {
		return fmt.Errorf("line %d: %w", d.Line, err)
	}
	if least := ptr.Deref(bounds.Spec.Min, 1); least < 0 || least > min(bounds.Spec.Max, mostReplicas) {
		return fmt.Errorf("line %d: minReplicas must be between 0 and maxReplicas, and at most %d", d.Line, mostReplicas)
	}
	in.scalers = append(in.scalers, bounds)
	return nil
}

func (in *input) targetOf(s replicaBounds) string {
	return s.Spec.Target.Kind + "/" + cmp.Or(s.Metadata.Namespace, in.namespace) + "/" + s.Spec.Target.Name
}

// replicasOf is the count that a workload would settle at with no load, given the count that it has now.
func (in *input) replicasOf(w workload, current int32) int32 {
	replicas := ptr.Deref(w.replicas, current)
	for _, s := range in.scalers {
		target := in.targetOf(s)
		// A scaler leaves a workload at zero alone.
		if bounded := min(max(replicas, ptr.Deref(s.Spec.Min, 1)), s.Spec.Max); target == keyOf(w) && replicas > 0 && bounded != replicas {
			in.note("%s counts with %d replicas, to be within its scaler's bounds.", target, bounded)
			replicas = bounded
		}
	}
	return replicas
}
