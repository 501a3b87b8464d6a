package template

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/stored"
)

// SampleSize is how many of a group's newest nodes describe it. They vote, so one odd node cannot.
const SampleSize = 5

// Sample is a group's newest nodes that have started and are not cordoned, the newest first.
type Sample struct {
	Nodes []*model.Node
	// Awaited is set if the newest was seen on its way, so that what it has now is what it started with.
	Awaited bool
}

// Learn corrects the template by a sample. If it reports a change, other nodes may now count as started,
// so the caller takes another sample and calls it again.
func (g *Group) Learn(sample Sample, now time.Time) (changed bool) {
	nodes, l := sample.Nodes, g.learned
	digest := g.cluster.model.DaemonsVersion + 1
	for _, node := range nodes {
		digest = digest*31 + node.Version
	}
	if len(nodes) == 0 || digest == g.sampled {
		return false
	}
	g.sampled = digest
	before, doubts := l.Seen, g.doubts()
	born := false
	switch {
	case l.Newest.IsZero() && !sample.Awaited:
		g.meet(nodes, now)
	case created(nodes[0]).After(l.Newest):
		g.welcome(nodes[0], now)
		born = true
		fallthrough
	default:
		g.poll(nodes, now)
	}
	g.learnZoneLabels(nodes)
	if len(without(g.doubts(), doubts)) > 0 {
		l.ConfirmedAt = time.Time{}
	} else if born && g.triesBelief(nodes[0]) {
		l.ConfirmedAt = now
	}
	if l.Seen != before {
		g.built = 0
	}
	return g.Refresh(now)
}

// triesBelief reports whether a node came after the belief last changed. An earlier one may share a passing spell with the node that taught it.
func (g *Group) triesBelief(node *model.Node) bool {
	return !slices.ContainsFunc(g.learned.Sources, func(source stored.Source) bool {
		return source.Node != node.Name && source.Time.After(created(node))
	})
}

func created(node *model.Node) time.Time { return node.Wire.GetCreateTime().AsTime() }

func createdSince(nodes []*model.Node, moment time.Time) []*model.Node {
	return slices.DeleteFunc(slices.Clone(nodes), func(node *model.Node) bool { return created(node).Before(moment) })
}

// meet learns from the nodes that a group has when it is first seen. The young ones may still lack what the
// older ones show, so they are left for the next sample.
func (g *Group) meet(nodes []*model.Node, now time.Time) {
	if young := len(createdSince(nodes, now.Add(-g.settings.Waits.Equip))); young < len(nodes) {
		nodes = nodes[young:]
	}
	g.learned.Newest = created(nodes[0])
	g.sampled = 0
	g.built = 0
	g.cluster.Revision++
	g.poll(nodes, now)
	if seen := g.learned.Seen; seen != nil && len(g.learned.Changed) == 0 {
		spec := *seen
		spec.Taints = slices.Concat(seen.Taints, g.suspectedTaints(nodes, seen.Taints))
		g.learned.Seen = &spec
	}
}

// welcome learns from a node that has just started. It has exactly the taints that a new node gets, and has been
// waited for as long as anything was missing, so it outweighs all older nodes.
func (g *Group) welcome(node *model.Node, now time.Time) {
	l := g.learned
	l.Newest = created(node)
	g.cluster.Revision++
	if created(node).Before(l.ChangedAt) {
		return
	}
	spec := g.withoutMissingEquipment(cmp.Or(l.Seen, g.stated), []*model.Node{node})
	spec.Taints = g.lasting(node.Taints())
	spec.Labels = overlay(spec.Labels)
	maps.DeleteFunc(spec.Labels, func(key, _ string) bool {
		_, has := node.Labels()[key]
		return !has
	})
	if l.Seen == nil {
		spec = graft(g.vote([]*model.Node{node}), spec, []stored.Aspect{allTaints})
	}
	g.adopt(spec, node, now)
}

// poll adopts what the nodes vote for, except where older nodes would overrule newer evidence. A label put on
// a group's only node by hand would otherwise be learned, bought for, unlearned and learned again without end.
func (g *Group) poll(nodes []*model.Node, now time.Time) {
	l := g.learned
	var spec *stored.NodeSpec
	if recent := createdSince(nodes, l.ChangedAt); len(recent) > 0 {
		nodes = recent
		spec = g.vote(nodes)
	} else {
		spec = graft(g.vote(nodes), g.stated, l.Changed)
	}
	if spec != nil && l.Seen != nil && len(l.Revised) > 0 {
		disputed := l.Revised
		if witnesses := createdSince(nodes, l.RevisedBy); len(witnesses) > 0 {
			dissent := differences(spec, g.vote(witnesses))
			disputed = without(l.Revised, without(l.Revised, dissent))
		}
		spec = graft(spec, l.Seen, disputed)
	}
	if spec != nil {
		g.adopt(spec, nodes[0], now)
	}
}

// adopt makes a spec the belief, and notes which node taught what is new in it.
func (g *Group) adopt(spec *stored.NodeSpec, teacher *model.Node, now time.Time) {
	l := g.learned
	if equality.Semantic.DeepEqual(spec, l.Seen) {
		return
	}
	source := stored.Source{Node: teacher.Name, Time: now}
	if l.Seen == nil {
		l.Sources = []stored.Source{source}
	} else if source.Aspects = differences(l.Seen, spec); len(source.Aspects) > 0 {
		l.Revised = union(l.Revised, source.Aspects)
		if created(teacher).After(l.RevisedBy) {
			l.RevisedBy = created(teacher)
		}
		l.Sources = append(supersede(l.Sources, source.Aspects), source)
		l.Lost = g.lost(spec)
	}
	l.Seen = spec
	g.cluster.Revision++
}

// supersede takes some aspects away from the sources that taught them before.
func supersede(sources []stored.Source, aspects []stored.Aspect) (kept []stored.Source) {
	for _, source := range sources {
		first := len(source.Aspects) == 0
		source.Aspects = without(source.Aspects, aspects)
		if first || len(source.Aspects) > 0 {
			kept = append(kept, source)
		}
	}
	return kept
}
