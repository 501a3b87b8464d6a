package template

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"

	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/stored"
)

// vote describes what most of a sample has. Equipment that only some lack is kept, as theirs may be broken.
// A vote can drop a taint but not add one: nodes are tainted for many reasons that pass.
func (g *Group) vote(sample []*model.Node) *stored.NodeSpec {
	m, known := g.cluster.model, cmp.Or(g.learned.Seen, g.stated)
	spec := g.withoutMissingEquipment(known, sample)
	spec.Labels = commonLabels(sample, g.stated.Labels)
	spec.Features = sample[0].Wire.GetDeclaredFeatures()
	spec.Taints = slices.DeleteFunc(g.lasting(known.Taints), func(taint corev1.Taint) bool { return 2*bearers(sample, taint) < len(sample) })

	allocatable, overhead := make([]model.Amounts, len(sample)), make([]model.Amounts, len(sample))
	var equipped []*model.Node
	for i, node := range slices.Backward(sample) {
		allocatable[i] = node.Allocatable
		overhead[i] = unexplainedOverhead(m, node)
		if len(node.Devices.Blueprint()) > 0 {
			equipped = append(equipped, node)
		}
		if node.Drivers != nil {
			maps.Copy(spec.AttachLimits, node.Drivers.Limits)
		}
	}
	if len(equipped) > 0 {
		slices.SortStableFunc(equipped, func(a, b *model.Node) int {
			_, x := a.Devices.Use()
			_, y := b.Devices.Use()
			return cmp.Compare(x, y)
		})
		spec.Devices = equipped[len(equipped)/2].Devices.Blueprint()
	}
	maps.Copy(spec.Allocatable, m.Quantities(median(allocatable)))
	spec.Overhead = m.Quantities(median(overhead))
	g.regain(spec, sample[0])
	if g.ofType != nil {
		g.ofType.generalise(spec.Labels)
	}
	return spec
}

// regain restores what was stated or lost as soon as the newest node has it. Older nodes would outvote a trial node.
func (g *Group) regain(spec *stored.NodeSpec, newest *model.Node) {
	for key, value := range g.stated.Labels {
		if shown, has := newest.Labels()[key]; has && shown == value && !goesWithZone(key) {
			spec.Labels[key] = value
		}
	}
	hoped := overlay(g.stated.Allocatable, cmp.Or(g.learned.Lost, &stored.NodeSpec{}).Allocatable)
	for name, amount := range g.cluster.model.Quantities(newest.Allocatable) {
		if spec.Allocatable[name] == "" && hoped[name] != "" {
			spec.Allocatable[name] = amount
		}
	}
}

// withoutMissingEquipment returns a copy of a spec, less what none of the nodes has and is not required of them.
func (g *Group) withoutMissingEquipment(from *stored.NodeSpec, nodes []*model.Node) *stored.NodeSpec {
	spec := *from
	spec.Allocatable = overlay(from.Allocatable)
	maps.DeleteFunc(spec.Allocatable, func(name, amount string) bool {
		resource := g.cluster.model.Resource(name)
		return amount != "0" && !g.requiresResource(name) && !slices.ContainsFunc(nodes, func(n *model.Node) bool { return n.Allocatable.Of(resource) > 0 })
	})
	spec.AttachLimits = overlay(from.AttachLimits)
	maps.DeleteFunc(spec.AttachLimits, func(driver string, _ int32) bool {
		_, stated := g.stated.AttachLimits[driver]
		return !stated && !slices.ContainsFunc(nodes, func(n *model.Node) bool { return hasVolumeDriver(n, driver) })
	})
	spec.Devices = slices.DeleteFunc(slices.Clone(from.Devices), func(slice resourcev1.ResourceSliceSpec) bool {
		return !hasDriver(g.stated, slice.Driver) && !slices.ContainsFunc(nodes, func(n *model.Node) bool { return n.Devices.Counts()[slice.Driver] > 0 })
	})
	return &spec
}

func bearers(sample []*model.Node, taint corev1.Taint) (count int) {
	for _, node := range sample {
		if hasTaint(node.Taints(), taint) {
			count++
		}
	}
	return count
}

// suspectedTaints returns the further taints that nodes of unknown history suggest. Someone may have tainted
// one node by hand, so it takes two, unless nothing else tells what the group's nodes are like.
func (g *Group) suspectedTaints(sample []*model.Node, known []corev1.Taint) (suspected []corev1.Taint) {
	for _, taint := range g.lasting(sample[0].Taints()) {
		count := bearers(sample, taint)
		if !hasTaint(known, taint) && 2*count > len(sample) && (count > 1 || len(g.Zones) == 0) {
			suspected = append(suspected, taint)
		}
	}
	return suspected
}

// median takes the lower of two middle values.
func median(all []model.Amounts) model.Amounts {
	var middle model.Amounts
	values := make([]int64, len(all))
	for r := model.Resource(0); slices.ContainsFunc(all, func(a model.Amounts) bool { return int(r) < len(a) }); r++ {
		for i, amounts := range all {
			values[i] = amounts.Of(r)
		}
		slices.Sort(values)
		middle = append(middle, values[(len(values)-1)/2])
	}
	return middle
}

// unexplainedOverhead is what the node's daemon pods request beyond their DaemonSets' classes, static pods included.
func unexplainedOverhead(m *model.Model, node *model.Node) (overhead model.Amounts) {
	for _, pod := range node.Pods {
		if !pod.Daemon() || pod.Terminating {
			continue
		}
		var own model.Amounts
		own.Add(pod.Need.Requests, 1)
		if pod.Wire.GetOwnership() == plimsollv1.Ownership_OWNERSHIP_DAEMON_SET {
			// The pod of a DaemonSet that is gone will not land on new nodes.
			if pod.Workload == nil || m.Class(pod.Workload.Wire.GetClassId()) == nil {
				continue
			}
			own.Add(m.Class(pod.Workload.Wire.GetClassId()).Need.Requests, -1)
		}
		overhead.Add(m.Requests(own), 1)
	}
	return overhead
}

// commonLabels keeps the labels that most of the sample has, with their commonest values.
// A label that names the node, or differs on each, must not be promised of a new one.
func commonLabels(sample []*model.Node, stated map[string]string) map[string]string {
	votes := map[string][]string{}
	for _, node := range sample {
		for key, value := range node.Labels() {
			if key != corev1.LabelHostname && (value != node.Name || value == stated[key]) {
				votes[key] = append(votes[key], value)
			}
		}
	}
	common := map[string]string{}
	for key, values := range votes {
		statedValue, isStated := stated[key]
		best, most := "", 0
		for _, value := range values {
			count := len(values) - len(slices.DeleteFunc(slices.Clone(values), func(other string) bool { return other == value }))
			if count > most || (count == most && isStated && value == statedValue) {
				best, most = value, count
			}
		}
		enough := 2*len(values) > len(sample) || (isStated && 2*len(values) == len(sample))
		if enough && (most > 1 || len(values) == 1 || isStated || namesZone(key)) {
			common[key] = best
		}
	}
	return common
}
