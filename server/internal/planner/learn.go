package planner

import (
	"cmp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
)

// sampleSize is how many of a group's newest nodes describe it. They vote, so one odd node cannot.
const sampleSize = 5

// learn corrects the group's design by its real nodes, and reports whether that changed it.
func (p *Planner) learn(g *group) bool {
	sample, l := p.sample(g), g.lessons
	taught := p.model.DaemonsVersion + 1
	for _, node := range sample {
		taught = taught*31 + node.Version
	}
	if len(sample) == 0 || taught == g.taught {
		return false
	}
	g.taught = taught
	if len(l.Changed) > 0 {
		// The older nodes stay barred from the vote for as long as they last.
		if recent := createdSince(sample, l.ChangedAt); len(recent) > 0 {
			return p.believe(g, p.observe(g, recent), recent)
		}
	}
	return p.believe(g, yielded(p.observe(g, sample), g.stated, l.Changed), sample)
}

func createdSince(sample []*model.Node, moment time.Time) []*model.Node {
	return slices.DeleteFunc(slices.Clone(sample), func(node *model.Node) bool { return node.Wire.GetCreateTime().AsTime().Before(moment) })
}

// believe adopts what a sample shows, except where older nodes would overrule newer ones. A label put on
// a group's only node by hand would otherwise be learned, bought for, unlearned and learned again without end.
func (p *Planner) believe(g *group, seen *model.Design, sample []*model.Node) bool {
	l := g.lessons
	if seen != nil && l.Seen != nil && len(l.Revised) > 0 {
		disputed := l.Revised
		if witnesses := createdSince(sample, l.RevisedBy); len(witnesses) > 0 {
			dissent := differences(seen, p.observe(g, witnesses))
			disputed = slices.DeleteFunc(dissent, func(a aspect) bool { return !slices.Contains(l.Revised, a) })
		}
		seen = yielded(seen, l.Seen, disputed)
	}
	if seen == nil || encode(seen) == encode(l.Seen) {
		return false
	}
	if l.Seen != nil {
		if revised := differences(l.Seen, seen); len(revised) > 0 {
			l.Revised = union(l.Revised, revised)
			if created := sample[0].Wire.GetCreateTime().AsTime(); created.After(l.RevisedBy) {
				l.RevisedBy = created
			}
		}
	}
	l.Seen, p.learned = seen, ""
	return true
}

// sample returns the newest nodes that are fully up, the newest first.
func (p *Planner) sample(g *group) []*model.Node {
	newest := make([]*member, 0, sampleSize+1)
	// Members are in the order of their names, so of two nodes of one second the later name wins.
	for _, m := range slices.Backward(g.members) {
		at := len(newest)
		for at > 0 && newest[at-1].created.Unix() < m.created.Unix() {
			at--
		}
		if at < sampleSize && m.state == ready && m.lacks == "" {
			newest = slices.Insert(newest, at, m)[:min(len(newest)+1, sampleSize)]
		}
	}
	sample := make([]*model.Node, len(newest))
	for i, m := range newest {
		sample[i] = m.node
	}
	return sample
}

// observe describes the sample. Devices, resources and limits that it lacks are kept, as they may only be late or broken.
func (p *Planner) observe(g *group, sample []*model.Node) *model.Design {
	known := cmp.Or(g.lessons.Seen, g.stated)
	allocatable, overhead := make([]model.Amounts, len(sample)), make([]model.Amounts, len(sample))
	seen := &model.Design{
		Labels: commonLabels(sample, g.stated.Labels), Taints: p.commonTaints(sample, g),
		Devices: known.Devices, AttachLimits: overlay(known.AttachLimits), Features: sample[0].Wire.GetDeclaredFeatures(),
	}
	var equipped []*model.Node
	for i, node := range slices.Backward(sample) {
		allocatable[i], overhead[i] = node.Allocatable, p.unexplainedOverhead(node)
		if len(node.Devices.Blueprint()) > 0 {
			equipped = append(equipped, node)
		}
		if node.Drivers != nil {
			seen.AttachLimits = overlay(seen.AttachLimits, node.Drivers.Limits)
		}
	}
	if len(equipped) > 0 {
		slices.SortStableFunc(equipped, func(a, b *model.Node) int {
			_, x := a.Devices.Use()
			_, y := b.Devices.Use()
			return cmp.Compare(x, y)
		})
		seen.Devices = equipped[len(equipped)/2].Devices.Blueprint()
	}
	seen.Allocatable = overlay(known.Allocatable, p.model.Quantities(median(allocatable)))
	seen.Overhead = p.model.Quantities(median(overhead))
	return seen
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
func (p *Planner) unexplainedOverhead(node *model.Node) (overhead model.Amounts) {
	for _, pod := range node.Pods {
		if !pod.Daemon() || pod.Terminating {
			continue
		}
		var own model.Amounts
		own.Add(pod.Need.Requests, 1)
		if pod.Wire.GetOwnership() == plimsollv1.Ownership_OWNERSHIP_DAEMON_SET {
			// The pod of a DaemonSet that is gone will not land on new nodes.
			if pod.Workload == nil || p.model.Class(pod.Workload.Wire.GetClassId()) == nil {
				continue
			}
			own.Add(p.model.Class(pod.Workload.Wire.GetClassId()).Need.Requests, -1)
		}
		overhead.Add(p.model.Requests(own), 1)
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
		if enough && (most > 1 || len(values) == 1 || isStated || strings.HasSuffix(key, "/zone")) {
			common[key] = best
		}
	}
	return common
}

// commonTaints needs two witnesses for a taint that is not expected: someone may have tainted one node by hand.
func (p *Planner) commonTaints(sample []*model.Node, g *group) (common []corev1.Taint) {
	var all []corev1.Taint
	votes := map[corev1.Taint]int{}
	for _, node := range sample {
		for _, taint := range node.Taints() {
			if votes[taint]++; votes[taint] == 1 && !p.isPassingTaint(taint) {
				all = append(all, taint)
			}
		}
	}
	for _, taint := range all {
		expected := g.template == nil || slices.Contains(g.design.Taints, taint)
		if (expected && 2*votes[taint] >= len(sample)) || (votes[taint] > 1 && 2*votes[taint] > len(sample)) {
			common = append(common, taint)
		}
	}
	return common
}
