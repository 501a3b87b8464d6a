package placement

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
)

// UsualPods is the kubelet's default limit. A list of that many stays on the stack.
const UsualPods = 110

// absentShare is the part of a workload that a Deployment's rollout may take away by default.
const absentShare = 4

// Simulator moves pods off nodes, on top of one pass's what-if.
type Simulator struct {
	Model           *model.Model
	Now             time.Time
	ExpendableBelow int32
	// Dead reports whether a node's pods no longer run, and DrainsAtOnce whether they could all be evicted without a wait.
	Dead, DrainsAtOnce func(*model.Node) bool
	// Stages is set if a drain can hold its small pods back.
	Stages bool
	// Demand is the pass's, once it has been placed.
	Demand []*Batch

	// reservedBy finds the speculative batch that a stand-in belongs to. It is nil until it is needed.
	reservedBy map[*model.Pod]*Batch
}

// Drain moves the pods of some nodes onto the lineups. If that cannot be counted on, it changes nothing and says why.
func (s *Simulator) Drain(nodes []*model.Node, lineups ...*model.Lineup) ([]*Batch, *plimsollv1.Reason) {
	start := s.Model.Mark()
	moved := s.Unschedule(nodes...)
	refusal := s.reschedule(moved, lineups)
	if refusal != nil && slices.ContainsFunc(moved, countsDrainingHosts) {
		s.Model.Rollback(start)
		moved, refusal = s.drainOnceDeleted(nodes, lineups, refusal)
	}
	if refusal != nil {
		s.Model.Rollback(start)
		return nil, refusal
	}
	return moved, nil
}

func countsDrainingHosts(b *Batch) bool { return b.Class().CountsDrainingHosts() }

// drainOnceDeleted moves the pods as they could move once the nodes are gone. Refusal is why they cannot before.
//
// To a hard spread by hostname a drained node is a host with no pod, unless the spread honours taints. No other host
// may then take a further pod, so the evicted ones wait until the Node is deleted. That is allowed where few enough wait.
func (s *Simulator) drainOnceDeleted(nodes []*model.Node, lineups []*model.Lineup, refusal *plimsollv1.Reason) ([]*Batch, *plimsollv1.Reason) {
	moved := s.Unschedule(nodes...)
	for _, node := range nodes {
		s.Model.Excuse(node)
	}
	if s.reschedule(moved, lineups) != nil {
		return nil, cmp.Or(s.taintedHostReason(moved, lineups), refusal)
	}
	// A pod that is slow to end or to be evicted would draw the wait out.
	brief := len(nodes) == 1 && s.DrainsAtOnce(nodes[0])
	for _, b := range moved {
		if absent, all := b.Class().Absent(); countsDrainingHosts(b) && (!brief || absent*absentShare > all) {
			return nil, reason.SpreadCountsDrainingNode.With("pod", b.PodName())
		}
	}
	return moved, nil
}

// taintedHostReason returns a reason if a pod has room, and an empty host that stays, such as a control plane's, keeps it from there.
func (s *Simulator) taintedHostReason(moved []*Batch, lineups []*model.Lineup) *plimsollv1.Reason {
	for _, b := range moved {
		for i := 0; b.Left() > 0 && countsDrainingHosts(b) && i < len(lineups); i++ {
			for node := range lineups[i].Roomy(b.Rest()[0]) {
				if s.Model.HeldByTaintedHost(b.Rest()[0], node) {
					return reason.SpreadCountsDrainingNode.With("pod", b.PodName())
				}
				break
			}
		}
	}
	return nil
}

// Unschedule fences nodes and takes their pods off, real and simulated. It returns what then needs room elsewhere.
func (s *Simulator) Unschedule(nodes ...*model.Node) (batches []*Batch) {
	for _, node := range nodes {
		successor := s.Model.SpreadSuccessor
		if s.Dead(node) {
			successor = s.Model.Successor
		}
		for _, pod := range node.AppendReschedulable(make([]*model.Pod, 0, UsualPods)) {
			s.Model.Unschedule(pod)
			if !pod.Terminating && pod.Class.Priority >= s.ExpendableBelow {
				b := s.displace(&batches, successor(pod), 1)
				b.evicted = Representative(b.evicted, pod)
			}
		}
		for _, simulated := range s.Model.UnscheduleSimulated(node) {
			s.displace(&batches, simulated.Pod, simulated.Count)
		}
		s.Model.Fence(node)
	}
	for _, b := range batches {
		b.Shape = s.Model.ClaimShape(b.Pods[0])
		b.Name = b.displacedName()
	}
	slices.SortFunc(batches, func(a, b *Batch) int {
		if order := compareDifficulty(a, b); order != 0 {
			return order
		}
		return cmp.Or(strings.Compare(a.Name, b.Name), strings.Compare(a.Class().ID, b.Class().ID))
	})
	return batches
}

// displace adds pods to the batch of their like, or to a new one, and returns that batch.
func (s *Simulator) displace(batches *[]*Batch, pod *model.Pod, count int) *Batch {
	for _, b := range *batches {
		if b.Class() == pod.Class && b.Need() == pod.Need && !pod.Class.HasClaims() && s.reservation(b.Pods[0]) == s.reservation(pod) {
			b.Count += count
			return b
		}
	}
	b := &Batch{Kind: Displaced, Pods: []*model.Pod{pod}, Count: count, Since: s.Now}
	*batches = append(*batches, b)
	return b
}

func (b *Batch) displacedName() string {
	switch pod := b.Pods[0]; {
	case b.evicted != nil:
		return b.evicted.Key
	case pod.Workload != nil:
		return "a new replica of " + pod.Workload.Key
	case pod.Need.Group != "":
		return "the headroom of " + pod.Need.Group
	}
	return "a pod that is waiting for room"
}

// reschedule places unscheduled pods by first fit, and says why not if they would not all get room when the scheduler
// places them its own way. The caller then rolls back.
func (s *Simulator) reschedule(moved []*Batch, lineups []*model.Lineup) *plimsollv1.Reason {
	if refusal := unprovenPlatform(moved, lineups); refusal != nil {
		return refusal
	}
	unscheduled := s.Model.Mark()
	if stuck := FillAll(s.Model, moved, lineups...); stuck != nil {
		return s.NoRoomReason(stuck, lineups...)
	}
	if len(moved) == 0 || (len(moved) == 1 && len(s.Demand) == 0 && !entangled(moved)) {
		return nil
	}
	needed := nodesNeededByRules(moved)
	s.Model.Rollback(unscheduled)
	Reset(moved)
	for _, risk := range s.risks(moved, lineups, needed) {
		if refusal := s.play(moved, lineups, risk); refusal != nil {
			s.Model.Rollback(unscheduled)
			Reset(moved)
			if len(risk.reserved) > 0 || !s.canStage(moved) || s.playStages(nil, moved, risk.pool, lineups) != nil {
				return refusal
			}
			moved[0].needsStages = true
		}
		for _, b := range moved {
			b.Likely = append(b.Likely, b.Landings...)
		}
		s.Model.Rollback(unscheduled)
		Reset(moved)
	}
	FillAll(s.Model, moved, lineups...)
	return nil
}

// Unused returns those of some new nodes that the scheduler would leave empty if others were drained, or false
// if a pod would be left without room. It changes nothing.
func (s *Simulator) Unused(drained, added []*model.Node, lineups []*model.Lineup) (unused []*model.Node, fits bool) {
	defer s.Model.Rollback(s.Model.Mark())
	all := append(slices.Clip(lineups), s.Model.Lineup(slices.Clone(added)))
	moved := s.Unschedule(drained...)
	pool, _ := choices(moved, lineups, mostChoices)
	pool = append(pool, added...)
	unscheduled := s.Model.Mark()
	if s.play(moved, all, scenario{pool: pool}) != nil {
		s.Model.Rollback(unscheduled)
		Reset(moved)
		if !s.canStage(moved) || s.playStages(nil, moved, pool, all) != nil {
			return nil, false
		}
	}
	return slices.DeleteFunc(slices.Clone(added), func(node *model.Node) bool { return len(node.Scheduled()) > 0 }), true
}
