package demand

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/placement"
)

const (
	// bookingTime is how long room is kept for a provisioned request's pods. It is Cluster Autoscaler's.
	bookingTime = 10 * time.Minute
	// templateWait is how long after a request its PodTemplates may be created, or be seen.
	templateWait = time.Minute
)

const (
	invalid = plimsollv1.CapacityState_CAPACITY_STATE_INVALID
	unmet   = plimsollv1.CapacityState_CAPACITY_STATE_UNMET
	coming  = plimsollv1.CapacityState_CAPACITY_STATE_COMING
	met     = plimsollv1.CapacityState_CAPACITY_STATE_MET
	expired = plimsollv1.CapacityState_CAPACITY_STATE_EXPIRED
	failed  = plimsollv1.CapacityState_CAPACITY_STATE_FAILED
)

// request is a ProvisioningRequest or a CapacityBuffer in one pass.
type request struct {
	*plimsollv1.CapacityRequest

	workload *model.Workload
	batches  []*placement.Batch
	// pending are the batches of the pods that name it and have no node.
	pending []*placement.Batch
	// status has no state for as long as that depends on where the batches land.
	status *plimsollv1.CapacityStatus
}

func (r *request) answer(state plimsollv1.CapacityState, why *plimsollv1.Reason) {
	r.status.State, r.status.Reason = state, why
}

func (r *request) isBuffer() bool {
	return r.GetClass() == plimsollv1.CapacityClass_CAPACITY_CLASS_BUFFER
}

func (r *request) atHand() bool { return r.GetClass() == plimsollv1.CapacityClass_CAPACITY_CLASS_CHECK }

// requestedCapacity batches the pods that requests and buffers ask room for. Others is the rest of the demand, with its blockers.
func (l *Lister) requestedCapacity(d *Demand, others []*placement.Batch) (batches []*placement.Batch) {
	consumed, quotas, pending := map[string][]int{}, model.QuotaLedger{}, map[string][]*placement.Batch{}
	for _, b := range others {
		if key := b.Class().Request; key != "" && b.Kind == placement.Pending {
			pending[key] = append(pending[key], b)
		}
	}
	for _, w := range l.model.CapacityRequests() {
		wire := w.Wire.GetCapacityRequest()
		r := &request{CapacityRequest: wire, workload: w, pending: pending[w.Key], status: &plimsollv1.CapacityStatus{Key: w.Key, Uid: wire.GetUid()}}
		switch {
		case r.isBuffer():
			l.listBuffer(r, quotas)
		case !r.atHand() && r.GetClass() != plimsollv1.CapacityClass_CAPACITY_CLASS_ATOMIC:
			continue
		case r.GetProvisionTime() != nil:
			l.listBooking(r, consumed)
		default:
			l.listRequest(r)
		}
		l.noteObstacles(r.batches)
		d.requests = append(d.requests, r)
		batches = append(batches, r.batches...)
		if !r.isBuffer() && r.status.GetReason() == nil {
			r.formGang()
		}
	}
	if !maps.EqualFunc(consumed, l.consumed, slices.Equal) {
		l.consumed = consumed
		l.Revision++
	}
	return batches
}

// problem returns why the request's pods cannot be told, or "".
func (l *Lister) problem(r *request) string {
	if slices.ContainsFunc(r.GetPodSets(), func(set *plimsollv1.PodSet) bool { return l.model.Class(set.GetClassId()) == nil }) {
		return "the controller has withdrawn the class of its pods"
	}
	return r.GetProblem()
}

func (l *Lister) listRequest(r *request) {
	if deadline := r.GetDeadlineTime(); deadline != nil && l.alarm.DueOrWake(deadline.AsTime()) {
		r.answer(failed, reason.RequestTimedOut.With("until", reason.Time(deadline.AsTime())))
		return
	}
	if problem := l.problem(r); problem != "" {
		r.answer(invalid, reason.RequestInvalid.With("detail", problem))
		if created := r.GetCreateTime(); created != nil && l.alarm.DueOrWake(created.AsTime().Add(templateWait)) {
			r.status.State = failed
		}
		return
	}
	quotas := model.QuotaLedger{}
	for i, come := range l.consumers(r) {
		set := r.GetPodSets()[i]
		if count := int(set.GetCount()) - come; count > 0 {
			b := l.addBatch(r, placement.Requested, set, count)
			if admitted, quota := l.model.Admit(quotas, b.Class(), count); admitted < count {
				b.Blocker = cmp.Or(b.Blocker, reason.QuotaExhausted.With("count", strconv.Itoa(count-admitted), "quota", quota))
			}
		}
	}
}

// listBooking keeps room for the pods that have not come. One that has come and finished does not come again.
func (l *Lister) listBooking(r *request, consumed map[string][]int) {
	end := r.GetProvisionTime().AsTime().Add(bookingTime)
	if l.alarm.DueOrWake(end) {
		r.answer(expired, reason.BookingExpired.With("until", reason.Time(end)))
		return
	}
	if l.problem(r) == "" {
		id := cmp.Or(r.GetUid(), r.workload.Key)
		come, before := l.consumers(r), l.consumed[id]
		for i, set := range r.GetPodSets() {
			if i < len(before) {
				come[i] = max(come[i], before[i])
			}
			if come[i] > 0 {
				consumed[id] = come
			}
			if count := int(set.GetCount()) - come[i]; count > 0 {
				l.addBatch(r, placement.Booked, set, count)
			}
		}
	}
	r.answer(met, reason.CapacityBooked.With("count", strconv.Itoa(placement.PodsLeft(r.batches)), "until", reason.Time(end)))
}

// consumers counts, by pod set, the pods that name the request and hold room or are given some. A pod does not say which set it is of,
// and admission may have changed it. So it counts against a set of its own size if there is one, and else against the first that is open.
func (l *Lister) consumers(r *request) []int {
	classes, sets := l.model.Members(r.workload.Key), r.GetPodSets()
	pods, come := make([]int, len(classes)), make([]int, len(sets))
	for i, c := range classes {
		pods[i] = boundPods(c)
		for _, b := range r.pending {
			if b.Class() == c && b.Blocker == nil {
				pods[i] += b.Count
			}
		}
	}
	for _, anySize := range []bool{false, true} {
		for i, c := range classes {
			for at, set := range sets {
				if anySize || slices.Equal(c.Need.Requests, l.model.Class(set.GetClassId()).Need.Requests) {
					count := min(pods[i], int(set.GetCount())-come[at])
					pods[i] -= count
					come[at] += count
				}
			}
		}
	}
	return come
}

func (l *Lister) addBatch(r *request, kind plimsollv1.DemandKind, set *plimsollv1.PodSet, count int) *placement.Batch {
	c := l.model.Class(set.GetClassId())
	b := &placement.Batch{Kind: kind, Name: "a pod of " + r.workload.Key, Since: l.alarm.Now, Count: count, AtHand: r.atHand(), Blocker: l.classBlocker(c)}
	if r.GetCreateTime() != nil && !r.isBuffer() {
		b.Since = r.GetCreateTime().AsTime()
	}
	if most := mostReplicas(c); count > most {
		b.Blocker = reason.TooManyReplicas.With("count", strconv.Itoa(count), "limit", strconv.Itoa(most))
	}
	for len(b.Pods) == 0 || (c.HasClaims() && b.Blocker == nil && len(b.Pods) < count) {
		l.model.Meter().Spend(10)
		pod := model.Requested(c, r.workload, set.GetVolumeClaims())
		if r.atHand() {
			pod = l.model.AtHand(pod)
		}
		b.Pods = append(b.Pods, pod)
	}
	b.Shape = l.model.ClaimShape(b.Pods[0])
	r.batches = append(r.batches, b)
	return b
}

// formGang makes a gang of a request that waits, together with those of its pods that have come early.
func (r *request) formGang() {
	r.batches = append(r.batches, slices.DeleteFunc(slices.Clone(r.pending), func(b *placement.Batch) bool { return b.Blocker != nil })...)
	// Pods of a pod group have a minimum of their own.
	free := slices.DeleteFunc(slices.Clone(r.batches), func(b *placement.Batch) bool { return b.Gang != nil })
	blocker := firstBlocker(free)
	if blocker == nil {
		enlist(&placement.Gang{Name: r.workload.Key, Needed: placement.PodsLeft(free)}, free)
	}
	for _, b := range free {
		b.Blocker = cmp.Or(b.Blocker, blocker)
	}
}

func firstBlocker(batches []*placement.Batch) (blocker *plimsollv1.Reason) {
	for _, b := range batches {
		blocker = cmp.Or(blocker, b.Blocker)
	}
	return blocker
}

// Answer says where each request stands, once the demand has been placed.
func (d *Demand) Answer() (statuses []*plimsollv1.CapacityStatus) {
	for _, r := range d.requests {
		if r.status.GetReason() == nil {
			r.answerByLandings()
		}
		statuses = append(statuses, r.status)
	}
	return statuses
}

func (r *request) answerByLandings() {
	var all, placed, ready int
	for _, b := range r.batches {
		all += b.Count
		placed += b.Placed
		ready += b.OnRealNodes()
	}
	switch blocker := firstBlocker(r.batches); {
	case blocker != nil && r.GetNoRetry():
		r.answer(failed, blocker)
	case blocker != nil:
		r.answer(unmet, blocker)
	case placed < all:
		r.answer(unmet, reason.RequestShort.With("count", strconv.Itoa(placed), "needed", strconv.Itoa(all), "workload", r.workload.Key))
	case ready < all:
		r.answer(coming, reason.CapacityComing.With("count", strconv.Itoa(all-ready), "needed", strconv.Itoa(all)))
	default:
		r.answer(met, reason.CapacityReady.With("count", strconv.Itoa(all)))
	}
}

// Answered returns what Answer said of a workload, or nil if it is no request.
func (d *Demand) Answered(w *model.Workload) *plimsollv1.Reason {
	at, found := slices.BinarySearchFunc(d.requests, w.Key, func(r *request, key string) int { return cmp.Compare(r.workload.Key, key) })
	if !found {
		return nil
	}
	return d.requests[at].status.GetReason()
}

// Warnings names the first few requests whose pods cannot be told. They have no batch, so no report would show them.
func (d *Demand) Warnings() (warnings []*plimsollv1.Reason) {
	const most = 10
	for _, r := range d.requests {
		if why := r.status.GetReason(); reason.RequestInvalid.Is(why) && len(warnings) < most {
			warnings = append(warnings, reason.RequestNotCounted.With("workload", r.workload.Key, "detail", why.GetFacts()["detail"]))
		}
	}
	return warnings
}
