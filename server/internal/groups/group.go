package groups

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/plimsoll-autoscaler/plimsoll/internal/wire"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

const (
	deleting = plimsollv1.InstanceState_INSTANCE_STATE_DELETING
	creating = plimsollv1.InstanceState_INSTANCE_STATE_CREATING
)

// group is one node group's state. The writer's lock guards all but the turn.
type group struct {
	id     string
	reader *reader
	// turn is held from a write's first check to its end.
	turn chan struct{}

	// read is the last good read, or nil, and readAt when it began or, if that was earlier, when the cloud was asked.
	read   *plimsollv1.NodeGroup
	readAt time.Time
	// catalogue is that read's, or nil. screened is the last that any read had.
	catalogue, screened *catalogue
	// grew is when the group was first read, last ordered from, or last seen to grow.
	grew time.Time
	// departed holds when instances were asked to go or left the list, by each of their names.
	departed map[string]time.Time
	// failure is why the latest read was not good.
	failure  *plimsollv1.Failure
	failures int
	// doubted is since when reads have lacked instances, and unlisted since when they have lacked the group.
	doubted, unlisted time.Time

	overlay
	orders orders
	// unanswered is the last order that was given up with its outcome unknown, until another is sent.
	unanswered order
	// shortages are those that refused launches have shown, and that the provider did not list.
	shortages []*plimsollv1.Shortage
	// shortagesBefore is what the provider listed when the latest launch began.
	shortagesBefore []*plimsollv1.Shortage
	// written is when the latest write ended, and stirred when the group last began to change.
	written, stirred time.Time
	growthFailure    *plimsollv1.Failure
	throttles        int
	throttledUntil   time.Time
	// hung is set while a write that overran its deadline has not returned.
	hung *plimsollv1.Failure

	shown *plimsollv1.NodeGroup
	// revised forces a new revision after a write, and rewritten a new view after the overlay has changed.
	revised, rewritten bool
}

// render lays the writes over the last good read, and reports whether there is news.
func (w *Writer) render(g *group) bool {
	next := shallowCopy(g.read)
	next.Id, next.Revision = g.id, g.shown.GetRevision()
	next.TargetSize = g.target(next.GetTargetSize())
	next.Instances = g.markDeleted(next.GetInstances())
	next.Error, next.LastGrowthFailure = cmp.Or(g.failure, g.hung), g.growthFailure
	g.orders.trim(next)
	next.PendingLaunches, next.Shortages = g.orders.pending(next), slices.Concat(next.GetShortages(), g.shortages)
	if g.shown == nil || g.revised || next.GetTargetSize() != g.shown.GetTargetSize() || next.GetCatalogueVersion() != g.shown.GetCatalogueVersion() {
		w.revisions++
		next.Revision = fmt.Sprintf("%s-%d", w.incarnation, w.revisions)
	}
	news := g.rewritten
	g.revised, g.rewritten = false, false
	// The version stands for the offerings.
	if proto.Equal(next, wire.WithoutOfferings(g.shown)) {
		return news
	}
	next.Offerings = g.read.GetOfferings()
	w.logReadability(g, next.GetError())
	if !changing(g.shown) && changing(next) {
		g.stirred = time.Now()
	}
	g.shown = next
	return true
}

func (w *Writer) logReadability(g *group, failure *plimsollv1.Failure) {
	switch before := g.shown.GetError(); {
	case before == nil && failure != nil:
		w.log.Warn("a group cannot be read", "group", g.id, "error", failure.GetMessage())
	case before != nil && failure == nil:
		w.log.Info("a group can be read again", "group", g.id)
	}
}

// fail keeps the last good read. A failure that goes on keeps its first time.
func (g *group) fail(err error, now time.Time) {
	failure := failureAt(err, now)
	failure.Time = cmp.Or(g.failure.GetTime(), failure.GetTime())
	g.failure = failure
	g.failures++
}

func failureAt(err error, now time.Time) *plimsollv1.Failure {
	failure := wire.EncodeFailure(err)
	failure.Message, failure.Time = shorten(failure.GetMessage()), timestamppb.New(now)
	return failure
}

// shallowCopy copies what a provider tells of a group, but for the offerings and the time of the read.
func shallowCopy(g *plimsollv1.NodeGroup) *plimsollv1.NodeGroup {
	if g == nil {
		return &plimsollv1.NodeGroup{}
	}
	return &plimsollv1.NodeGroup{
		Id: g.Id, MinSize: g.MinSize, MaxSize: g.MaxSize, TargetSize: g.TargetSize,
		HourlyPrice: g.HourlyPrice, Template: g.Template, Instances: g.Instances, Hold: g.Hold,
		CatalogueVersion: g.CatalogueVersion, Shortages: g.Shortages,
	}
}

// findInstance goes by ID or provider ID, and returns nil for neither.
func findInstance(g *plimsollv1.NodeGroup, name string) *plimsollv1.Instance {
	at := slices.IndexFunc(g.GetInstances(), func(i *plimsollv1.Instance) bool { return i.GetId() == name || i.GetProviderId() == name })
	if at < 0 {
		return nil
	}
	return g.GetInstances()[at]
}

// gone reports whether an instance is absent or being deleted.
func gone(instance *plimsollv1.Instance) bool {
	return instance == nil || instance.GetState() == deleting
}

func liveInstances(g *plimsollv1.NodeGroup) (count int32) {
	for _, instance := range g.GetInstances() {
		if instance.GetState() != deleting {
			count++
		}
	}
	return count
}

func instancesByID(g *plimsollv1.NodeGroup) map[string]*plimsollv1.Instance {
	byID := make(map[string]*plimsollv1.Instance, len(g.GetInstances()))
	for _, instance := range g.GetInstances() {
		byID[instance.GetId()] = instance
	}
	return byID
}
