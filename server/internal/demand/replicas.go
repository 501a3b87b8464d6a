package demand

import (
	"cmp"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/plimsoll-autoscaler/plimsoll/internal/amount"
	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/inventory"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/placement"
)

// mostReplicas returns how many pods of one workload are planned for before they exist.
func mostReplicas(c *model.Class) int {
	if c.HasClaims() {
		return 10_000
	}
	return 1_000_000
}

// causes is the number of reasons to expect a replica.
const causes = 5

// expectation is how many replicas a workload will have for one cause, those of the causes before it included.
type expectation struct {
	kind  plimsollv1.DemandKind
	total int
}

// expectedReplicas batches the replicas that are wanted and have no pod yet. Each is counted once:
// a cause adds only what lies above the existing pods and the causes before it.
func (l *Lister) expectedReplicas(successors map[*model.Workload]int) (batches []*placement.Batch) {
	short := l.model.MayGrow()
	l.reviewShortfalls(short)
	ledger := model.QuotaLedger{}
	counted := make([]int, len(short))
	expected := make([][causes]expectation, len(short))
	draining := l.terminatingInDrains()
	for i, w := range short {
		// A replica that waits for its predecessor to end, as in a Recreate rollout, takes that one's room.
		following := min(w.Terminating()-draining[w], max(int(w.Wire.GetSpecifiedReplicas())-w.Existing, 0))
		if following > 0 {
			successors[w] = following
		}
		counted[i], expected[i] = w.Existing+following, l.expectations(w)
	}
	// Cause by cause, so that no workload's headroom takes the quota of another's replicas.
	for cause := range causes {
		for i, w := range short {
			if e := expected[i][cause]; e.total > counted[i] && !w.IsDaemonSet() {
				batches = append(batches, l.replicaBatches(w, e.kind, e.total-counted[i], ledger)...)
				counted[i] = e.total
			}
		}
	}
	return batches
}

// terminatingInDrains counts, by workload, the terminating pods whose room goes with their node.
func (l *Lister) terminatingInDrains() map[*model.Workload]int {
	counts := map[*model.Workload]int{}
	for _, n := range l.inventory.Outgoing {
		for _, pod := range n.Pods {
			if pod.Terminating && n.State == inventory.Draining {
				counts[pod.Workload]++
			}
		}
	}
	return counts
}

func (l *Lister) expectations(w *model.Workload) [causes]expectation {
	wanted := int(w.Wire.GetSpecifiedReplicas())
	foreseen := max(wanted, int(w.Wire.GetForecastReplicas()))
	planned, predicted := l.dueOrWake(w, w.Wire.GetNextRise()), l.dueOrWake(w, w.Wire.GetPredictedRises()...)
	spare := amount.Amount{Value: int(w.Wire.GetHeadroom().GetReplicas())}
	if percent := w.Wire.GetHeadroom().GetPercent(); percent > 0 {
		spare = amount.Amount{Value: int(percent), Percent: true}
	}
	// A forecast or a schedule is what the headroom was for, so it draws on it instead of adding to it.
	withSpare := wanted + spare.Of(wanted)
	if most := int(w.Wire.GetScaler().GetMaxReplicas()); most > 0 {
		foreseen, planned, predicted, withSpare = min(foreseen, most), min(planned, most), min(predicted, most), min(withSpare, most)
	}
	return [causes]expectation{
		{placement.Specified, wanted}, {placement.Forecast, foreseen}, {placement.Scheduled, planned},
		{placement.Predicted, predicted}, {placement.Headroom, withSpare},
	}
}

// dueOrWake returns the highest count among the rises that are at most a boot away.
func (l *Lister) dueOrWake(w *model.Workload, rises ...*plimsollv1.ScheduledRise) (replicas int) {
	if len(rises) == 0 || rises[0] == nil {
		return 0
	}
	lead := l.leadTime(w)
	for _, rise := range rises {
		if l.alarm.DueOrWake(rise.GetTime().AsTime().Add(-lead)) {
			replicas = max(replicas, int(rise.GetReplicas()))
		}
	}
	return replicas
}

// unknownClass stands for replicas of which nothing is known. They are only ever reported.
var unknownClass = &model.Class{Object: &corev1.Pod{}, Need: &model.Need{}}

func (l *Lister) replicaBatches(w *model.Workload, kind plimsollv1.DemandKind, count int, ledger model.QuotaLedger) []*placement.Batch {
	c := l.model.Class(w.Wire.GetClassId())
	newBatch := func(count int, blocker *plimsollv1.Reason) *placement.Batch {
		return &placement.Batch{
			Kind: kind, Name: "a new replica of " + w.Key, Since: l.alarm.Now, Count: count, Blocker: blocker,
			Pods: []*model.Pod{model.Replica(cmp.Or(c, unknownClass), w)},
		}
	}
	switch failure := w.Wire.GetCreationFailure(); {
	case failure != "":
		return []*placement.Batch{newBatch(count, reason.CreationFails.With("count", strconv.Itoa(count), "message", failure))}
	case c == nil || c.Delay > 0:
		return []*placement.Batch{newBatch(count, reason.ReplicaUnknown.With("count", strconv.Itoa(count)))}
	}
	if blocker := l.classBlocker(c); blocker != nil {
		return []*placement.Batch{newBatch(count, blocker)}
	}
	var batches []*placement.Batch
	if credible, doubt := l.credible(w, kind, count); credible < count {
		batches = append(batches, newBatch(count-credible, doubt))
		count = credible
	}
	admitted, quota := l.model.Admit(ledger, c, count)
	if admitted < count {
		batches = append(batches, newBatch(count-admitted, reason.QuotaExhausted.With("count", strconv.Itoa(count-admitted), "quota", quota)))
	}
	most := mostReplicas(c)
	if admitted > most {
		batches = append(batches, newBatch(admitted-most, reason.TooManyReplicas.With("count", strconv.Itoa(admitted-most), "limit", strconv.Itoa(most))))
	}
	if admitted > 0 {
		b := newBatch(min(admitted, most), nil)
		if c.HasClaims() {
			l.model.Meter().Spend(10 * b.Count)
			b.Shape = l.model.ClaimShape(b.Pods[0])
			for len(b.Pods) < b.Count {
				b.Pods = append(b.Pods, model.Replica(c, w))
			}
		}
		batches = append(batches, b)
	}
	return batches
}

// leadTime is the longest boot among the groups that could take the workload's pods.
func (l *Lister) leadTime(w *model.Workload) (lead time.Duration) {
	c := l.model.Class(w.Wire.GetClassId())
	if c == nil {
		return 0
	}
	replica := model.Replica(c, w)
	for _, g := range l.inventory.Groups {
		if l.inventory.Admits(g, replica) {
			lead = max(lead, g.BootTime())
		}
	}
	return lead
}
