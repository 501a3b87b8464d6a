package whatif

import (
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/trim"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// inferDaemonSets returns the DaemonSets that the input lacks although it has their pods.
// Without them a new node would seem to have the room that those pods will take.
func (in *input) inferDaemonSets(stored []runtime.Object) (inferred []runtime.Object) {
	given := sets.New[string]()
	for _, o := range in.objects {
		given.Insert(keyOf(o))
	}
	var nodes []runtime.Object
	podsBySet := map[string][]*corev1.Pod{}
	for _, o := range stored {
		switch o := o.(type) {
		case *corev1.Node:
			nodes = append(nodes, o)
		case *corev1.Pod:
			if key := daemonSetOf(o); key != "" && !given.Has(key) {
				podsBySet[key] = append(podsBySet[key], o)
			}
		}
	}
	if len(podsBySet) == 0 {
		return nil
	}
	keys := slices.Sorted(maps.Keys(podsBySet))
	trimmedNodes := trim.Build(nodes...).GetNodes()
	for _, key := range keys {
		inferred = append(inferred, daemonSetLike(podsBySet[key], trimmedNodes))
	}
	in.note("The input lacks %s. New nodes get pods like those that run now.", listed(keys))
	return inferred
}

// daemonSetOf returns the key of a running pod's DaemonSet, or nothing.
func daemonSetOf(pod *corev1.Pod) string {
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner == nil || owner.Kind != "DaemonSet" || owner.APIVersion != appsv1.SchemeGroupVersion.String() {
		return ""
	}
	if pod.DeletionTimestamp != nil || trim.Finished(pod) {
		return ""
	}
	return "DaemonSet/" + pod.Namespace + "/" + owner.Name
}

// daemonSetLike returns a DaemonSet that would make the newest of the pods, on nodes like theirs.
func daemonSetLike(pods []*corev1.Pod, nodes []*plimsollv1.Node) *appsv1.DaemonSet {
	newest := slices.MaxFunc(pods, func(a, b *corev1.Pod) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) }).DeepCopy()
	newest.Spec.NodeName = ""
	// The DaemonSet controller has replaced the template's node affinity by the name of one node.
	if newest.Spec.Affinity == nil {
		newest.Spec.Affinity = &corev1.Affinity{}
	}
	newest.Spec.Affinity.NodeAffinity = nil

	hosts := sets.New[string]()
	for _, pod := range pods {
		hosts.Insert(pod.Spec.NodeName)
	}
	var with, without []*plimsollv1.Node
	for _, node := range nodes {
		if hosts.Has(node.GetName()) {
			with = append(with, node)
		} else if node.GetReady() && runsOn(newest, node) {
			without = append(without, node)
		}
	}
	newest.Spec.Affinity.NodeAffinity = affinityThatParts(with, without)

	owner := metav1.GetControllerOfNoCopy(newest)
	return &appsv1.DaemonSet{
		ObjectMeta: metav1.ObjectMeta{Namespace: newest.Namespace, Name: owner.Name, UID: owner.UID},
		Spec:       appsv1.DaemonSetSpec{Template: corev1.PodTemplateSpec{ObjectMeta: newest.ObjectMeta, Spec: newest.Spec}},
	}
}

// affinityThatParts admits the first nodes and not the others, by the label with the fewest values that tells them apart.
// It returns nil, which admits all, if no label does.
func affinityThatParts(with, without []*plimsollv1.Node) *corev1.NodeAffinity {
	if len(with) == 0 || len(without) == 0 {
		return nil
	}
	var best []corev1.NodeSelectorRequirement
	fewest := 0
	for _, key := range slices.Sorted(maps.Keys(with[0].GetLabels())) {
		admitted, refused := labelValues(with, key), labelValues(without, key)
		values := admitted.Len() + refused.Len()
		if key == corev1.LabelHostname || admitted.Has(noValue) || admitted.HasAny(refused.UnsortedList()...) || (best != nil && values >= fewest) {
			continue
		}
		fewest = values
		best = nil
		if refused.Has(noValue) {
			best = append(best, corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpExists})
		}
		if others := sets.List(refused.Delete(noValue)); len(others) > 0 {
			best = append(best, corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpNotIn, Values: others})
		}
	}
	if best == nil {
		return nil
	}
	return &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
		NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: best}},
	}}
}

// noValue stands for a label that a node lacks. No label can have it as its value.
const noValue = " "

func labelValues(nodes []*plimsollv1.Node, key string) sets.Set[string] {
	values := sets.New[string]()
	for _, node := range nodes {
		value, found := node.GetLabels()[key]
		if !found {
			value = noValue
		}
		values.Insert(value)
	}
	return values
}
