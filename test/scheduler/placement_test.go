package scheduler

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plimsoll-autoscaler/plimsoll/test/internal/cluster"
)

const (
	zoneLabel       = corev1.LabelTopologyZone
	hostLabel       = corev1.LabelHostname
	rackLabel       = "rack"
	generationLabel = "generation"

	declaredFeaturesSince = 36
)

var (
	zones     = []string{"a", "b", "c", "d"}
	racks     = []string{"r1", "r2", "r3", "r4", "r5", ""}
	taintKeys = []string{"dedicated", "spot"}
)

// addNode leaves out labels now and then, since a missing key is a case of its own for most rules.
func (w *world) addNode() {
	name := w.name("node")
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{hostLabel: name}}}
	if w.chance(0.08) {
		node.Labels[hostLabel] = "twin"
	} else if w.chance(0.03) {
		delete(node.Labels, hostLabel)
	}
	if w.chance(0.9) {
		node.Labels[zoneLabel] = pick(w, zones[:3]...)
		node.Labels[corev1.LabelTopologyRegion] = pick(w, "north", "north", "south")
	}
	if w.chance(0.8) {
		node.Labels[rackLabel] = pick(w, racks...)
	}
	if w.chance(0.8) {
		node.Labels[generationLabel] = pick(w, "1", "2", "3", "10", "old")
	}
	if w.chance(0.2) {
		for _, key := range some(w, 2, taintKeys...) {
			effect := pick(w, corev1.TaintEffectNoSchedule, corev1.TaintEffectNoSchedule, corev1.TaintEffectNoExecute, corev1.TaintEffectPreferNoSchedule)
			node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: key, Value: pick(w, "", "yes"), Effect: effect})
		}
	}
	// A zone of tainted nodes is what makes nodeTaintsPolicy matter.
	if len(w.nodes) == 0 {
		node.Labels[zoneLabel], node.Spec.Taints = "d", []corev1.Taint{{Key: taintKeys[0], Effect: corev1.TaintEffectNoSchedule}}
	}
	node.Spec.Unschedulable = w.chance(0.1)
	node.Status.Allocatable = corev1.ResourceList{
		corev1.ResourceCPU:              quantity(pick(w, 3, 4, 4, 6, 8), ""),
		corev1.ResourceMemory:           quantity(pick(w, 6, 8, 16), "Gi"),
		corev1.ResourcePods:             quantity(pick(w, 3, 5, 110, 110, 110, 110), ""),
		corev1.ResourceEphemeralStorage: quantity(pick(w, 2, 4, 100), "Gi"),
	}
	if w.chance(0.6) {
		node.Status.Allocatable[widgets] = quantity(w.IntN(4), "")
		node.Status.Allocatable[hugePages] = quantity(w.IntN(4), "Gi")
	}
	if cluster.AtLeast(declaredFeaturesSince) && w.chance(0.6) {
		node.Status.DeclaredFeatures = []string{"RestartAllContainersOnContainerExits"}
	}
	node.Status.Capacity = node.Status.Allocatable
	node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
	// The scheduler reads neither of these, only the taints that they lead to.
	if w.chance(0.04) {
		node.Status.Conditions[0].Status = corev1.ConditionFalse
	} else if w.chance(0.04) {
		node.DeletionTimestamp = &metav1.Time{}
	}
	w.nodes = append(w.nodes, node)
	w.add(node)
}

var placementRules = []rule{
	{name: "node selector", apply: func(w *world, d *draft) {
		d.Spec.NodeSelector = pick(w,
			map[string]string{zoneLabel: pick(w, zones[:3]...)},
			map[string]string{corev1.LabelTopologyRegion: "north"},
			map[string]string{rackLabel: pick(w, racks...)},
			map[string]string{hostLabel: pick(w, w.nodes...).Name})
	}},
	{name: "node affinity", apply: func(w *world, d *draft) {
		affinityOf(d).NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution = w.nodeSelector()
	}},
	{name: "node affinity by name", after: []string{"node affinity"}, apply: func(w *world, d *draft) {
		terms := &d.Spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms
		if w.chance(0.5) {
			*terms = append(*terms, corev1.NodeSelectorTerm{})
		}
		(*terms)[len(*terms)-1].MatchFields = []corev1.NodeSelectorRequirement{{
			Key: metav1.ObjectNameField, Operator: pick(w, corev1.NodeSelectorOpIn, corev1.NodeSelectorOpNotIn), Values: []string{pick(w, w.nodes...).Name},
		}}
	}},
	{name: "tolerations", apply: func(w *world, d *draft) {
		for range 1 + w.IntN(3) {
			toleration := corev1.Toleration{Key: pick(w, taintKeys...), Effect: pick(w, "", "", corev1.TaintEffectNoSchedule, corev1.TaintEffectNoExecute)}
			switch w.IntN(4) {
			case 0:
				toleration.Value = pick(w, "", "yes")
			case 1:
				toleration.Key, toleration.Operator = "", corev1.TolerationOpExists
			default:
				toleration.Operator = corev1.TolerationOpExists
			}
			d.Spec.Tolerations = append(d.Spec.Tolerations, toleration)
		}
	}},
	{name: "toleration of a cordon", apply: func(_ *world, d *draft) {
		d.Spec.Tolerations = append(d.Spec.Tolerations, corev1.Toleration{Key: corev1.TaintNodeUnschedulable, Operator: corev1.TolerationOpExists})
	}},
	{name: "host port", residents: 0.3, apply: func(w *world, d *draft) {
		port := w.hostPort()
		if w.chance(0.25) {
			d.Spec.HostNetwork, port.HostPort = true, 0
		}
		d.Spec.Containers[0].Ports = []corev1.ContainerPort{port}
	}},
	{name: "host port of a sidecar", since: 34, residents: 0.15, apply: func(w *world, d *draft) {
		c := pick(w, sidecar, sidecar, container)("listener", corev1.ResourceRequirements{})
		c.Ports = []corev1.ContainerPort{w.hostPort()}
		w.insertInit(d, c)
	}},
	{name: "declared feature", since: declaredFeaturesSince, apply: func(_ *world, d *draft) {
		d.Spec.Containers[0].RestartPolicy = new(corev1.ContainerRestartPolicyNever)
		d.Spec.Containers[0].RestartPolicyRules = []corev1.ContainerRestartRule{{
			Action:    corev1.ContainerRestartRuleActionRestartAllContainers,
			ExitCodes: &corev1.ContainerRestartRuleOnExitCodes{Operator: corev1.ContainerRestartRuleOnExitCodesOpIn, Values: []int32{1}},
		}}
	}},
	{name: "priority against nominated pods", apply: func(w *world, d *draft) {
		d.Spec.Priority = new(pick[int32](w, -5, 100, 1000, 1000))
	}},
	{name: "scheduling gate", final: true, apply: func(_ *world, d *draft) {
		d.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "example.com/wait"}}
	}},
}

func (w *world) hostPort() corev1.ContainerPort {
	port := pick[int32](w, 80, 80, 443)
	return corev1.ContainerPort{
		ContainerPort: port, HostPort: port,
		Protocol: pick(w, corev1.ProtocolTCP, corev1.ProtocolTCP, corev1.ProtocolUDP),
		HostIP:   pick(w, "", "0.0.0.0", "10.0.0.1", "10.0.0.2"),
	}
}

func (w *world) nodeSelector() *corev1.NodeSelector {
	selector := &corev1.NodeSelector{}
	for range 1 + w.IntN(2) {
		var term corev1.NodeSelectorTerm
		for range pick(w, 1, 1, 2) {
			term.MatchExpressions = append(term.MatchExpressions, w.nodeRequirement())
		}
		selector.NodeSelectorTerms = append(selector.NodeSelectorTerms, term)
	}
	return selector
}

func (w *world) nodeRequirement() corev1.NodeSelectorRequirement {
	membership := pick(w, corev1.NodeSelectorOpIn, corev1.NodeSelectorOpNotIn)
	return pick(w,
		corev1.NodeSelectorRequirement{Key: zoneLabel, Operator: membership, Values: some(w, 3, zones...)},
		corev1.NodeSelectorRequirement{Key: rackLabel, Operator: membership, Values: some(w, 4, racks...)},
		corev1.NodeSelectorRequirement{Key: hostLabel, Operator: membership, Values: []string{pick(w, w.nodes...).Name, "twin"}},
		corev1.NodeSelectorRequirement{Key: rackLabel, Operator: pick(w, corev1.NodeSelectorOpExists, corev1.NodeSelectorOpDoesNotExist)},
		corev1.NodeSelectorRequirement{Key: generationLabel, Operator: pick(w, corev1.NodeSelectorOpGt, corev1.NodeSelectorOpLt), Values: []string{fmt.Sprint(1 + w.IntN(3))}})
}

// nodesWith selects the nodes on which a label has one of the values.
func nodesWith(label string, values ...string) *corev1.NodeSelector {
	return &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
		MatchExpressions: []corev1.NodeSelectorRequirement{{Key: label, Operator: corev1.NodeSelectorOpIn, Values: values}},
	}}}
}

func affinityOf(d *draft) *corev1.Affinity {
	if d.Spec.Affinity == nil {
		d.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{}, PodAffinity: &corev1.PodAffinity{}, PodAntiAffinity: &corev1.PodAntiAffinity{}}
	}
	return d.Spec.Affinity
}
