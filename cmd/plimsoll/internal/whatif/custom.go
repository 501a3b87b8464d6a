package whatif

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/plimsoll-autoscaler/plimsoll/internal/excerpt"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// customWorkload is an object of a custom kind with a pod template, such as an Argo Rollout. It keeps its own kind, and
// borrows a StatefulSet's fields, which are all that such kinds share: replicas, a selector, a template and claims.
type customWorkload struct{ *appsv1.StatefulSet }

// podMakerKey matches the keys by which operators' resources ask for pods.
var podMakerKey = regexp.MustCompile(`"(containers|replicas|instances|workloadRef|podTemplate)"\s*:`)

// readCustom keeps an object of a kind that Kubernetes does not have, if it has a pod template. Other ones are only noted.
func (in *input) readCustom(data []byte, kind schema.GroupVersionKind) error {
	var parts struct {
		Metadata struct{ Name, Namespace string }
		Spec     json.RawMessage
	}
	// What does not decode has no spec to count.
	_ = json.Unmarshal(data, &parts)
	set := &appsv1.StatefulSet{}
	// The status of a custom kind has fields of any type.
	fields := struct {
		*appsv1.StatefulSet
		Status present `json:"status"`
	}{StatefulSet: set}
	switch {
	case decodeStored(data, &fields) == nil && len(set.Spec.Template.Spec.Containers) > 0:
		set.SetGroupVersionKind(kind)
		set.Spec.PodManagementPolicy = appsv1.ParallelPodManagement
		if set.UID == "" {
			in.noteUnknownFields(kind.Kind+" "+set.Name, parts.Spec)
		}
		return in.keep(customWorkload{set})
	case kind.Kind != "CustomResourceDefinition" && podMakerKey.Match(parts.Spec):
		in.uncounted = append(in.uncounted, kind.Kind+"/"+cmp.Or(parts.Metadata.Namespace, in.namespace)+"/"+parts.Metadata.Name)
	default:
		in.passOver(kind)
	}
	return nil
}

// noteUnknownFields points at a likely misspelling. It is no error, since a custom kind may add to the pod template.
func (in *input) noteUnknownFields(name string, spec []byte) {
	var parts struct{ Template json.RawMessage }
	if json.Unmarshal(spec, &parts) != nil {
		return
	}
	strict := json.NewDecoder(bytes.NewReader(parts.Template))
	strict.DisallowUnknownFields()
	if err := strict.Decode(&corev1.PodTemplateSpec{}); err != nil {
		in.note("The pod template of %s is read without its %s.", name, strings.TrimPrefix(err.Error(), "json: "))
	}
}

// dropUncountable takes out the custom workloads whose number of pods nothing tells, such as a Knative Service,
// and those whose pods count under a workload that they own, as a DeploymentConfig's do.
func (in *input) dropUncountable() {
	delegates := map[string]bool{}
	for _, o := range in.objects {
		owner := metav1.GetControllerOfNoCopy(o)
		// A ReplicaSet gives way to its owner instead, in adoptPods.
		if _, isWorkload := workloadOf(o); isWorkload && owner != nil && !isReplicaSet(keyOf(o)) {
			delegates[owner.Kind+"/"+o.GetNamespace()+"/"+owner.Name] = true
		}
	}
	in.objects = slices.DeleteFunc(in.objects, func(o object) bool {
		custom, isCustom := o.(customWorkload)
		if !isCustom {
			return false
		}
		_, scaled := in.scalers[keyOf(o)]
		// A Rollout has one replica by default, as a Deployment has.
		if counted := custom.Spec.Replicas != nil || custom.Kind == "Rollout" || scaled; counted && !delegates[keyOf(o)] {
			return false
		}
		in.uncounted = append(in.uncounted, keyOf(o))
		return true
	})
}

// noteUncounted goes before all other notes, since it can change the answer most.
func (in *input) noteUncounted() {
	if len(in.uncounted) == 0 {
		return
	}
	slices.Sort(in.uncounted)
	note := fmt.Sprintf("These may make pods that cannot be counted, so more nodes may be needed: %s.", listed(slices.Compact(in.uncounted)))
	in.notes = slices.Insert(in.notes, 0, note)
}

// listed joins names, and counts those past a screenful.
func listed(names []string) string { return excerpt.List(names, 20) }

// addStoredCustom adds a custom workload that the cluster already has. Its pods stay, and further ones are like the newest.
func (a *applier) addStoredCustom(custom customWorkload) {
	a.adoptPods(custom)
	w, _ := workloadOf(custom)
	message := a.describe(w)
	if message == nil {
		return
	}
	if pods := a.podsOf(message.GetKey()); len(pods) > 0 && message.GetClassId() != "" {
		message.ClassId = slices.MaxFunc(pods, compareAge).GetClassId()
	}
	a.workloads[message.GetKey()] = message
}

// adoptPods files the pods that a custom workload selects under it, so that they do not count twice.
// It drops the ReplicaSets in between, which would ask for those pods again.
func (a *applier) adoptPods(w customWorkload) {
	selector, err := metav1.LabelSelectorAsSelector(cmp.Or(w.Spec.Selector, &metav1.LabelSelector{MatchLabels: w.Spec.Template.Labels}))
	if err != nil || selector.Empty() {
		return
	}
	selected := map[string]bool{}
	for id, class := range a.classes {
		if a.metadata[id] == nil {
			a.metadata[id] = &decodeClass(class).ObjectMeta
		}
		if pod := a.metadata[id]; pod.Namespace == w.GetNamespace() && selector.Matches(labels.Set(pod.Labels)) {
			selected[id] = true
		}
	}
	for _, pod := range a.cluster.GetPods() {
		owned := pod.GetOwnership() == plimsollv1.Ownership_OWNERSHIP_CUSTOM || isReplicaSet(pod.GetWorkload())
		if owned && selected[pod.GetClassId()] {
			pod.Workload = keyOf(w)
		}
	}
	maps.DeleteFunc(a.workloads, func(_ string, other *plimsollv1.Workload) bool {
		return isReplicaSet(other.GetKey()) && selected[other.GetTemplateClassId()]
	})
}

func isReplicaSet(key string) bool { return strings.HasPrefix(key, "ReplicaSet/") }
