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
		UID       string `json:"uid"`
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
	if in.scalers == nil {
		in.scalers = map[string]replicaBounds{}
	}
	target := bounds.Spec.Target.Kind + "/" + cmp.Or(bounds.Metadata.Namespace, in.namespace) + "/" + bounds.Spec.Target.Name
	// A manifest replaces what the cluster has, whichever is read first.
	if earlier, found := in.scalers[target]; !found || earlier.stored() || !bounds.stored() {
		in.scalers[target] = bounds
	}
	return nil
}

func (b replicaBounds) stored() bool { return b.Metadata.UID != "" }

// settled is the count that a workload would settle at with no load, from the count that it starts with.
func (in *input) settled(key string, replicas int32) int32 {
	s, scaled := in.scalers[key]
	bounded := min(max(replicas, ptr.Deref(s.Spec.Min, 1)), s.Spec.Max)
	// A scaler leaves a workload at zero alone.
	if !scaled || replicas == 0 || bounded == replicas {
		return replicas
	}
	in.note("%s counts with %d replicas, to be within its scaler's bounds.", key, bounded)
	return bounded
}
