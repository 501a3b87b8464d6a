package groups

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// The pause between reads.
const (
	afterWritePause = 50 * time.Millisecond
	quickPause      = 250 * time.Millisecond
	pendingPause    = time.Second
	idlePause       = 10 * time.Second
	longestPause    = time.Minute

	// quickFor is how long after a write a group is watched even if it seems at rest.
	quickFor = 2 * time.Second
)

// Run reads each provider as often as the state of its groups calls for, until the context ends.
func (w *Writer) Run(ctx context.Context) {
	var loops sync.WaitGroup
	for _, r := range w.readers {
		loops.Go(func() { w.follow(ctx, r) })
	}
	loops.Wait()
}

func (w *Writer) follow(ctx context.Context, r *reader) {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for ctx.Err() == nil {
		w.mu.Lock()
		if wait := time.Until(r.nextRead()); wait > 0 {
			timer.Reset(wait)
		} else {
			timer.Stop()
			w.beginRead(r)
		}
		w.mu.Unlock()
		select {
		case <-timer.C:
		case <-r.nudge:
		case <-ctx.Done():
		}
	}
	w.mu.Lock()
	done, cancel := r.done, r.cancel
	w.mu.Unlock()
	if done != nil {
		cancel()
		<-done
	}
}

func (r *reader) reschedule() {
	select {
	case r.nudge <- struct{}{}:
	default:
	}
}

// nextRead follows the group in most hurry.
func (r *reader) nextRead() time.Time {
	switch {
	case errors.Is(r.err, cloudprovider.ErrThrottled):
		return r.ended.Add(backOff(pendingPause, r.failures, longestPause))
	case r.err != nil:
		return r.ended.Add(backOff(quickPause, r.failures, idlePause))
	case r.wanted:
		return r.ended.Add(afterWritePause)
	case len(r.groups) == 0:
		return r.ended.Add(idlePause)
	}
	pause := longestPause
	for _, g := range r.groups {
		pause = min(pause, g.pause(r.ended))
	}
	return r.ended.Add(pause)
}

func (g *group) pause(lastRead time.Time) time.Duration {
	switch {
	case g.throttled():
		return backOff(pendingPause, g.failures, longestPause)
	case g.failure != nil:
		return backOff(pendingPause, g.failures, idlePause)
	case g.throttledUntil.After(lastRead):
		return idlePause
	case lastRead.Sub(g.written) < quickFor, len(g.steps) > 0, g.uncertain(), !g.doubted.IsZero(), changing(g.shown):
		// A stock-out shows soon after the order, and a boot takes minutes, during which each read may cost a call to the cloud.
		return min(max(lastRead.Sub(g.stirred)/2, quickPause), idlePause)
	}
	return idlePause
}

func (g *group) throttled() bool {
	return g.failure.GetKind() == plimsollv1.FailureKind_FAILURE_KIND_THROTTLED
}

// changing reports whether the provider is expected to change a group soon.
func changing(g *plimsollv1.NodeGroup) bool {
	return liveInstances(g) < g.GetTargetSize() || slices.ContainsFunc(g.GetInstances(), func(i *plimsollv1.Instance) bool {
		return i.GetState() == deleting || i.GetState() == creating && i.GetFailure() == nil
	})
}

// backOff doubles the first pause with each further failure.
func backOff(first time.Duration, failures int, longest time.Duration) time.Duration {
	return min(first<<min(max(failures-1, 0), 16), longest)
}
