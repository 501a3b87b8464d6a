package planner

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/plimsoll-autoscaler/plimsoll/internal/amount"
	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
)

// The most replicas of one workload that are planned for ahead of their pods.
const (
	mostReplicas           = 1_000_000
	mostReplicasWithClaims = 10_000
)

// causes is the number of reasons to expect a replica.
const causes = 4

// expectation is how many replicas a workload will have for one cause, those of the causes before it included.
type expectation struct {
	kind  plimsollv1.DemandKind
	total int
}

// expectedDemand batches the replicas that are wanted and have no pod yet. Each is counted once:
// a cause adds only what lies above the existing pods and the causes before it.
func (ps *pass) expectedDemand() (batches []*batch) {
	short := ps.model.MayGrow()
	ps.reviewShortfalls(short)
	ledger := model.QuotaLedger{}
	counted := make([]int, len(short))
	expected := make([][causes]expectation, len(short))
	uprooted := ps.terminatingInDrains()
	ps.heirs = map[*model.Workload]int{}
	for i, w := range short {
		// A replica that waits for its predecessor to end, as in a Recreate rollout, inherits that one's room.
		heirs := min(w.Terminating()-uprooted[w], max(int(w.Wire.GetSpecifiedReplicas())-w.Existing, 0))
		if heirs > 0 {
			ps.heirs[w] = heirs
		}
		counted[i], expected[i] = w.Existing+heirs, ps.expectations(w)
	}
	// Cause by cause, so that no workload's headroom takes the quota of another's replicas.
	for cause := range causes {
		for i, w := range short {
			if e := expected[i][cause]; e.total > counted[i] && !w.IsDaemonSet() {
				batches = append(batches, ps.replicaBatches(w, e.kind, e.total-counted[i], ledger)...)
				counted[i] = e.total
			}
		}
	}
	return batches
}

// terminatingInDrains counts, by workload, the terminating pods whose room goes with their node.
func (ps *pass) terminatingInDrains() map[*model.Workload]int {
	counts := map[*model.Workload]int{}
	for _, d := range ps.underWay {
		for _, pod := range d.node.Pods {
			if pod.Terminating {
				counts[pod.Workload]++
			}
		}
	}
	return counts
}

func (p *Planner) expectations(w *model.Workload) [causes]expectation {
	wire := w.Wire
	wanted := int(wire.GetSpecifiedReplicas())
	foreseen, planned := max(wanted, int(wire.GetForecastReplicas())), 0
	if rise := wire.GetNextRise(); rise != nil && p.reached(rise.GetTime().AsTime().Add(-p.leadTime(w))) {
		planned = int(rise.GetReplicas())
	}
	spare := amount.Amount{Value: int(wire.GetHeadroom().GetReplicas())}
	if percent := wire.GetHeadroom().GetPercent(); percent > 0 {
		spare = amount.Amount{Value: int(percent), Percent: true}
	}
	// A forecast or a schedule is what the headroom was for, so it draws on it instead of adding to it.
	withSpare := wanted + spare.Of(wanted)
	if most := int(wire.GetScaler().GetMaxReplicas()); most > 0 {
		foreseen, planned, withSpare = min(foreseen, most), min(planned, most), min(withSpare, most)
	}
	return [causes]expectation{{specified, wanted}, {forecast, foreseen}, {scheduled, planned}, {headroom, withSpare}}
}

// leadTime is the longest boot among the groups that could take the workload's pods.
func (p *Planner) leadTime(w *model.Workload) (lead time.Duration) {
	c := p.model.Class(w.Wire.GetClassId())
	if c == nil {
		return 0
	}
	replica := model.Replica(c, w)
	for _, g := range p.groups {
		if !slices.ContainsFunc(g.offerings, func(o *offering) bool { return p.model.Admits(o.Template, replica) }) {
			continue
		}
		boot := defaultBootTime
		if g.settings.BootTime != nil {
			boot = g.settings.BootTime.Duration
		}
		if timed := g.lessons.BootTime; timed > 0 {
			// Boots vary, and early costs less than late.
			boot = timed + timed/4
		}
		lead = max(lead, boot)
	}
	return lead
}

// unknownClass stands for replicas of which nothing is known. They are only ever reported.
var unknownClass = &model.Class{Object: &corev1.Pod{}, Need: &model.Need{}}

func (p *Planner) replicaBatches(w *model.Workload, kind plimsollv1.DemandKind, count int, ledger model.QuotaLedger) []*batch {
	c := p.model.Class(w.Wire.GetClassId())
	newBatch := func(count int, blocker *plimsollv1.Reason) *batch {
		return &batch{
			kind: kind, name: "a new replica of " + w.Key, since: p.now, count: count, blocker: blocker,
			pods: []*model.Pod{model.Replica(cmp.Or(c, unknownClass), w)},
		}
	}
	switch failure := w.Wire.GetCreationFailure(); {
	case failure != "":
		return []*batch{newBatch(count, reason.CreationFails.With("count", number(count), "message", failure))}
	case c == nil || c.Delay > 0:
		return []*batch{newBatch(count, reason.ReplicaUnknown.With("count", number(count)))}
	}
	if blocker := p.classBlocker(c); blocker != nil {
		return []*batch{newBatch(count, blocker)}
	}
	var batches []*batch
	if credible, doubt := p.credible(w, kind, count); credible < count {
		batches = append(batches, newBatch(count-credible, doubt))
		count = credible
	}
	admitted, quota := p.model.Admit(ledger, c, count)
	if admitted < count {
		batches = append(batches, newBatch(count-admitted, reason.QuotaExhausted.With("count", number(count-admitted), "quota", quota)))
	}
	most := mostReplicas
	if c.HasClaims() {
		most = mostReplicasWithClaims
	}
	if admitted > most {
		batches = append(batches, newBatch(admitted-most, reason.TooManyReplicas.With("count", number(admitted-most), "limit", number(most))))
	}
	if admitted > 0 {
		b := newBatch(min(admitted, most), nil)
		if c.HasClaims() {
			p.model.Meter().Spend(10 * b.count)
			b.shape = p.model.ClaimShape(b.pods[0])
			for len(b.pods) < b.count {
				b.pods = append(b.pods, model.Replica(c, w))
			}
		}
		batches = append(batches, b)
	}
	return batches
}
