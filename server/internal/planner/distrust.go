package planner

import (
	"maps"
	"slices"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
)

// distrust records that the scheduler refuses a class for a reason that the model does not see.
type distrust struct {
	Node    string    `json:"node"`
	Message string    `json:"message,omitempty"`
	Until   time.Time `json:"until"`
}

func (p *Planner) distrustReason(c *model.Class) *plimsollv1.Reason {
	d, distrusted := p.lessons.Distrusted[c.ID]
	if !distrusted {
		return nil
	}
	return reason.SchedulerDisagrees.With("node", d.Node, "message", d.Message, "until", clock(d.Until))
}

// refusedPod returns the first of the pods that the scheduler has marked Unschedulable, or nil.
func refusedPod(pods []*model.Pod) (first *model.Pod) {
	for _, pod := range pods {
		if pod.Node == nil && pod.Wire.GetUnschedulableTime() != nil && pod.Wire.GetNominatedNodeName() == "" && (first == nil || model.ByKey(pod, first) < 0) {
			first = pod
		}
	}
	return first
}

// reviewTrust runs on the real cluster, before the what-if. Any pod of a class that gets a node clears the class.
func (p *Planner) reviewTrust() {
	progressed := func(id string) bool {
		c := p.model.Class(id)
		if c == nil {
			return true
		}
		before, known := p.bindings[id]
		p.bindings[id] = c.Bindings
		return known && before != c.Bindings
	}
	for id, d := range p.lessons.Distrusted {
		if progressed(id) || p.reached(d.Until) {
			delete(p.lessons.Distrusted, id)
			p.learned = ""
		}
	}
	for id, since := range p.timers.Doubted {
		switch {
		case progressed(id):
			delete(p.timers.Doubted, id)
		case p.reached(since.Add(p.waits.disagreement)):
			delete(p.timers.Doubted, id)
			p.confirmDisagreement(p.model.Class(id))
		}
	}
	maps.DeleteFunc(p.bindings, func(id string, _ uint64) bool {
		_, distrusted := p.lessons.Distrusted[id]
		return !distrusted && p.timers.Doubted[id].IsZero()
	})
}

// confirmDisagreement asks again without the what-if, in which other pods may have made the room.
func (p *Planner) confirmDisagreement(c *model.Class) {
	pod := refusedPod(c.Pods())
	if pod == nil {
		return
	}
	for i, refusal := range p.model.Verdicts(pod) {
		if m := p.census.member(p.model.Nodes()[i]); refusal == nil && m.state == ready {
			p.lessons.Distrusted[c.ID] = distrust{Node: m.node.Name, Message: pod.Wire.GetSchedulerMessage(), Until: p.now.Add(p.waits.distrust)}
			p.learned, p.unsearched = "", true
			p.reached(p.now.Add(p.waits.distrust))
			return
		}
	}
}

// noteDoubts times the classes whose pods the scheduler has refused and the pass has put on real nodes.
func (p *Planner) noteDoubts(batches []*batch) {
	doubted := map[string]time.Time{}
	for _, b := range batches {
		onRealNode := func(l landing) bool { return l.node.Wire != nil }
		if b.kind != pending || b.nominated != nil || !slices.ContainsFunc(b.landings, onRealNode) || refusedPod(b.pods) == nil {
			continue
		}
		c := b.class()
		if doubted[c.ID] = p.timers.Doubted[c.ID]; doubted[c.ID].IsZero() {
			doubted[c.ID], p.bindings[c.ID] = p.now, c.Bindings
		}
		p.reached(doubted[c.ID].Add(p.waits.disagreement))
	}
	p.timers.Doubted = doubted
}
