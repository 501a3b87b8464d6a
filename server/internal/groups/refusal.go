package groups

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

const (
	// shortageLife is how long the writer lists a shortage of its own. The planner decides when to try again.
	shortageLife  = 30 * time.Minute
	mostShortages = 256
)

// judgeRefusal reads the group before a failed order sends its demand elsewhere, since part of it may have been built.
func (w *Writer) judgeRefusal(ctx context.Context, g *group, s step, refusal error) error {
	if errors.Is(refusal, cloudprovider.ErrConflict) || errors.Is(refusal, cloudprovider.ErrThrottled) {
		return refusal
	}
	ctx, cancel := context.WithTimeout(ctx, g.reader.source.Limit())
	defer cancel()
	partial, refusedAt := errors.Is(refusal, cloudprovider.ErrPartial), time.Now()
	for {
		// A read that fails leaves the group with an error, and the refusal as it is.
		_ = w.readAnew(ctx, g.reader)
		w.mu.Lock()
		grown, cached := g.read.GetTargetSize() > s.from, g.read.GetReadTime() != nil && g.readAt.Before(refusedAt)
		w.mu.Unlock()
		if grown && !partial {
			return fmt.Errorf("%w: %w", cloudprovider.ErrPartial, refusal)
		}
		if grown || !partial || !cached {
			return refusal
		}
		select {
		case <-time.After(pendingPause):
		case <-ctx.Done():
			return fmt.Errorf("%w: the provider's list is too old to show how much was built: %s", cloudprovider.ErrOutcomeUnknown, refusal.Error())
		}
	}
}

func (g *group) recordRefusal(s step, err error) {
	delete(g.deletions, s.instance)
	if errors.Is(err, cloudprovider.ErrThrottled) {
		g.throttles++
		g.throttledUntil = s.at.Add(backOff(pendingPause, g.throttles, longestPause))
	}
	scoped := s.request != "" && g.recordShortage(s, err)
	if s.grows() && !scoped && !errors.Is(err, cloudprovider.ErrConflict) {
		g.growthFailure = failureAt(err, s.at)
	}
	if s.request != "" {
		// A plan's request IDs follow from the revision, and a cloud may answer an ID that it has seen with the same refusal.
		g.revised, g.rewritten = true, true
		g.cancelRest(s, errors.Is(err, cloudprovider.ErrPartial))
	}
}

// recordShortage reports whether a refused launch is a matter of some offerings, and not of the whole group.
// If the provider has not said which, they are those of the launches that did not come.
func (g *group) recordShortage(s step, err error) (scoped bool) {
	ofCapacity := errors.Is(err, cloudprovider.ErrOutOfCapacity) || errors.Is(err, cloudprovider.ErrPartial)
	if hasNewShortage(g.read, g.shortagesBefore) {
		return ofCapacity || errors.Is(err, cloudprovider.ErrQuota)
	}
	var ids []string
	for _, launch := range g.orders.find(s.request).pending {
		ids = append(ids, launch.Offerings...)
	}
	if !ofCapacity || len(ids) == 0 {
		return false
	}
	slices.Sort(ids)
	failure := failureAt(err, s.at)
	failure.Kind = plimsollv1.FailureKind_FAILURE_KIND_OUT_OF_CAPACITY
	shortage := &plimsollv1.Shortage{Failure: failure, OfferingIds: slices.Compact(ids)}
	g.shortages = slices.DeleteFunc(g.shortages, func(old *plimsollv1.Shortage) bool { return scopeOf(old) == scopeOf(shortage) })
	g.shortages = append(g.shortages[max(len(g.shortages)+1-mostShortages, 0):], shortage)
	return true
}

// cancelRest takes off an order what the target has not reached. One of which nothing was carried out may be sent again.
func (g *group) cancelRest(s step, partly bool) {
	switch o := g.orders.find(s.request); {
	case o == nil, o.sending:
	case partly:
		o.cut(s.to - g.read.GetTargetSize())
	default:
		if s.certainty == Unknown || s.certainty == Intended {
			g.unanswered = order{id: o.id, from: s.from, pending: o.pending}
		}
		g.orders.forget(s.request)
	}
}

func (g *group) expireShortages(now time.Time) {
	g.shortages = slices.DeleteFunc(g.shortages, func(s *plimsollv1.Shortage) bool {
		return now.Sub(s.GetFailure().GetTime().AsTime()) > shortageLife
	})
}
