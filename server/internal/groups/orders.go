package groups

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"

	"github.com/plimsoll-autoscaler/plimsoll/internal/provider/groupcheck"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// mostFilledOrders is how many orders are remembered for their IDs alone.
const mostFilledOrders = 64

// Launch is a number of machines of one kind. Its JSON is part of the note's format.
type Launch struct {
	Count     int32    `json:"count"`
	Offerings []string `json:"offerings"`
}

// LaunchesOf returns a copy of some launches' messages.
func LaunchesOf(messages []*plimsollv1.Launch) (launches []Launch) {
	for _, message := range messages {
		launches = append(launches, Launch{Count: message.GetCount(), Offerings: message.GetOfferingIds()})
	}
	return launches
}

// RequestID returns the ID for a plan's launches, which is the same in each plan until the group's revision changes.
// Launches that were given up on unanswered are asked for again under their first ID, in case the cloud did take them.
func (w *Writer) RequestID(resize *plimsollv1.Resize) string {
	w.mu.Lock()
	defer w.mu.Unlock()
	describe := func(from int32, launches []Launch) string { return fmt.Sprintf("%d %#v", from, launches) }
	wanted := describe(resize.GetFromSize(), LaunchesOf(resize.GetLaunches()))
	if g := w.groups[resize.GetGroupId()]; g != nil && describe(g.unanswered.from, g.unanswered.pending) == wanted {
		return g.unanswered.id
	}
	// No two groups or backends share a revision.
	digest := sha256.Sum256([]byte(resize.GetExpectedRevision() + " " + wanted))
	return hex.EncodeToString(digest[:16])
}

// order is one request for launches.
type order struct {
	id string
	// from is the target before it.
	from int32
	// pending is the launches that no instance shows yet. The slice is replaced and never changed.
	pending []Launch
	// sending is set until the provider has answered.
	sending bool
}

// orders is a group's orders, oldest first. They tell what kind of machine the target counts beyond the instances.
type orders []order

func (os orders) find(id string) *order {
	if at := slices.IndexFunc(os, func(o order) bool { return o.id == id }); at >= 0 {
		return &os[at]
	}
	return nil
}

func (os *orders) forget(id string) {
	*os = slices.DeleteFunc(*os, func(o order) bool { return o.id == id })
}

func (o *order) count() (count int32) {
	for _, launch := range o.pending {
		count += launch.Count
	}
	return count
}

// cut takes at most so many machines off the order, and returns how many it took. A provider gives up on the last launches first.
func (o *order) cut(most int32) (taken int32) {
	for len(o.pending) > 0 && taken < most {
		last := len(o.pending) - 1
		count := min(o.pending[last].Count, most-taken)
		o.take(last, count)
		taken += count
	}
	return taken
}

func (o *order) take(at int, count int32) {
	o.pending = slices.Clone(o.pending)
	if o.pending[at].Count -= count; o.pending[at].Count == 0 {
		o.pending = slices.Delete(o.pending, at, at+1)
	}
}

// match counts a new instance for the launch that ranks its offering best, and among equals for the oldest.
func (os orders) match(instance *plimsollv1.Instance) {
	var best *order
	var bestAt, bestRank int
	for i := range os {
		for at, launch := range os[i].pending {
			if rank := slices.Index(launch.Offerings, instance.GetOfferingId()); rank >= 0 && (best == nil || rank < bestRank) {
				best, bestAt, bestRank = &os[i], at, rank
			}
		}
	}
	if best != nil {
		best.take(bestAt, 1)
	}
}

// inherit takes over a write's order, unless the write no longer counts.
func (os *orders) inherit(write Write, counts bool) {
	if !counts {
		os.forget(write.Request)
	} else if os.find(write.Request) == nil {
		valid := slices.DeleteFunc(slices.Clone(write.Launches), func(l Launch) bool {
			return l.Count <= 0 || l.Count > groupcheck.MostInstances || len(l.Offerings) == 0
		})
		*os = append(*os, order{id: write.Request, pending: valid})
	}
}

// matchNewest is for inherited orders, some of which may have been filled while no backend was looking.
func (os orders) matchNewest(group *plimsollv1.NodeGroup, target int32) {
	instances := slices.DeleteFunc(slices.Clone(group.GetInstances()), gone)
	slices.SortStableFunc(instances, func(a, b *plimsollv1.Instance) int {
		return a.GetCreateTime().AsTime().Compare(b.GetCreateTime().AsTime())
	})
	filled := min(max(int(os.count(target)-target)+len(instances), 0), len(instances))
	for _, instance := range instances[len(instances)-filled:] {
		os.match(instance)
	}
}

// counted reports whether a target includes the order. One that is being sent may not have been taken yet.
func (o *order) counted(target int32) bool { return !o.sending || target > o.from }

func (os orders) count(target int32) (count int32) {
	for i := range os {
		if os[i].counted(target) {
			count += os[i].count()
		}
	}
	return count
}

// trim gives up what the target no longer counts, as after a cancellation, or instances that named no offering. The oldest goes first.
func (os *orders) trim(group *plimsollv1.NodeGroup) {
	if slices.ContainsFunc(*os, func(o order) bool { return o.sending }) {
		return
	}
	excess := os.count(group.GetTargetSize()) - unfilled(group)
	for i := range *os {
		excess -= (*os)[i].cut(excess)
	}
	for len(*os) > mostFilledOrders && len((*os)[0].pending) == 0 {
		*os = (*os)[1:]
	}
}

// pending returns the launches that the group's target counts and no instance shows.
func (os orders) pending(group *plimsollv1.NodeGroup) (launches []*plimsollv1.Launch) {
	room := unfilled(group)
	for _, o := range os {
		for _, launch := range o.pending {
			if count := min(launch.Count, room); count > 0 && o.counted(group.GetTargetSize()) {
				launches = append(launches, &plimsollv1.Launch{Count: count, OfferingIds: launch.Offerings})
				room -= count
			}
		}
	}
	return launches
}

func unfilled(group *plimsollv1.NodeGroup) int32 {
	return max(group.GetTargetSize()-liveInstances(group), 0)
}
