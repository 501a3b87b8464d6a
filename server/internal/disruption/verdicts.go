package disruption

import (
	"cmp"

	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrule"
	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/inventory"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/stored"
)

// Fate is the plan's entry for a node, and what the node waits for although it is due. Either may be nil.
type Fate struct {
	Removal *plimsollv1.Removal
	Delay   *plimsollv1.Reason
}

func (p *Pass) Fate(n *inventory.Node) Fate {
	if p.fates == nil {
		p.fates = make(map[string]Fate, len(p.Removals))
		for _, removal := range p.Removals {
			p.fates[removal.GetNodeName()] = Fate{Removal: removal}
		}
		for _, delayed := range p.delays {
			p.fates[delayed.node.Name] = Fate{p.fates[delayed.node.Name].Removal, delayed.why}
		}
	}
	return p.fates[n.Name]
}

// WhyItStays judges a node afresh, on the real cluster. Only whether its pods fit elsewhere is left to the last search.
func (p *Pass) WhyItStays(n *inventory.Node) *plimsollv1.Reason {
	if f := p.d.findingOf(n); f != nil && f.waits != nil && f.cause.growsFirst() {
		return f.waits
	}
	in := &p.d.inspector
	pods := in.inspect(n.Node)
	if why := cmp.Or(in.blocker(n, &pods), in.gangBlocker(n.Node), in.barred(n.Group(), n), pods.exhaustedBudget(false), p.d.search.verdicts[n.Name]); why != nil {
		return why
	}
	if p.marks[n.ID].needed {
		return reason.NodeNeeded.With()
	}
	return reason.NotExamined.With("wait", p.d.waits.Search.String())
}

// Evictability says what a drain would do with a bound pod.
func (p *Pass) Evictability(pod *model.Pod) *plimsollv1.Reason {
	key := pod.Key
	switch verdict, blocker, _ := p.d.inspector.judge(pod); verdict {
	case drainrule.Block:
		return blocker
	case drainrule.Evict:
		for _, budget := range pod.Budgets() {
			if d := p.d.inspector.debitOf(pod, budget); d.exhausted() {
				return d.reason()
			}
		}
		return reason.PodEvictable.With("pod", key)
	default:
		return reason.PodNeedsNoHome.With("pod", key)
	}
}

// Draining counts the drains under way.
func (p *Pass) Draining() int { return len(p.drains) }

// Saving returns the hourly price of what is meant to go, less that of its replacements.
func (p *Pass) Saving() (saving float64) {
	for _, c := range p.d.queue(stored.CauseUnneeded).commands {
		price, _ := c.targets[0].node.Price()
		saving += price
	}
	for _, dr := range p.drains {
		if price, _ := dr.node.Price(); p.Fate(dr.node).Removal != nil && p.d.rotationOf(dr.node) == "" && !dr.node.Ending {
			saving += price
		}
	}
	for _, c := range p.d.queue(stored.CauseCheaper).commands {
		saving += c.Saving
	}
	return saving
}

// VerdictsDigest changes with the reasons for which the last search left nodes where they are.
func (p *Pass) VerdictsDigest() uint64 { return p.d.search.digest }
