package model

import (
	"slices"
	"strconv"

	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// Verdicts judges every real node as the scheduler would now: a claim must exist, and a pod that is
// nominated for a node counts there against those of equal or lower priority. A nil verdict is a fit.
func (m *Model) Verdicts(pod *Pod) []*plimsollv1.Reason {
	nominated := map[string][]*Pod{}
	for _, other := range m.unbound {
		if name := other.Wire.GetNominatedNodeName(); name != "" && other != pod && other.Class.Priority >= pod.Class.Priority {
			nominated[name] = append(nominated[name], other)
		}
	}
	everywhere := m.Obstacle(pod)
	switch {
	case pod.Class.Gated():
		everywhere = reason.SchedulingGated.With("gate", pod.Class.Object.Spec.SchedulingGates[0].Name)
	case everywhere == nil && m.awaitsClaims(pod):
		everywhere = reason.ClaimUnavailable.With("detail", "a claim is yet to be made from its template")
	}
	verdicts := make([]*plimsollv1.Reason, len(m.Nodes()))
	for i, node := range m.Nodes() {
		if verdicts[i] = everywhere; everywhere != nil {
			continue
		}
		if verdicts[i] = m.Refusal(pod, node); verdicts[i] != nil || len(nominated[node.Name]) == 0 {
			continue
		}
		if !m.fitsBeside(pod, node, nominated[node.Name]) {
			verdicts[i] = reason.ReservedForNominated.With("count", strconv.Itoa(len(nominated[node.Name])))
		}
	}
	return verdicts
}

// fitsBeside is Fits with a node's nominated pods on it. The scheduler adds them to state that it has
// computed without them, which differs from counting afresh in three ways.
func (m *Model) fitsBeside(pod *Pod, node *Node, nominated []*Pod) bool {
	c := pod.Class
	// It skips the affinity filter, and so a nominated pod's anti-affinity, if no other term concerns the pod.
	concerned := len(c.attracts)+len(c.avoids) > 0 || slices.ContainsFunc(c.sets, func(set *podSet) bool {
		return slices.ContainsFunc(set.repellers, func(term *counter) bool { return term.occupied > 0 })
	})
	defer m.Rollback(m.Mark())
	var neighbours int32
	for _, other := range nominated {
		if m.Assume(other, node, 1); other.Class.Object.Namespace == c.Object.Namespace {
			neighbours++
		}
	}
	// An empty spread selector, which counts no bound pod, counts every nominated one.
	for _, rule := range c.spreads {
		alone := len(rule.spread.nodes) == 1 && rule.minDomains <= 1
		if rule.selectsAll && !alone && m.eligible(rule.spread, node) && neighbours+rule.self > rule.maxSkew {
			return false
		}
	}
	// It skips the check of ReadWriteOncePod claims likewise, unless the pod has an inline disk.
	if m.Blocked(pod) && c.hasVolumes && m.resolve(pod).volumes.HasDisks() {
		return false
	}
	return m.hasRoom(pod, node) && m.accepts(pod, node) && (!concerned || c.repelledBy(node) == nil)
}
