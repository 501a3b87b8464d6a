package conformance

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
)

// leastLateness keeps a short quiet period on a busy machine from passing for a stale list.
const leastLateness = 2 * time.Second

// listWatch looks for instances that are listed long after the target counted them, and have evidently existed meanwhile.
// It needs no request that could do harm.
type listWatch struct {
	tolerance time.Duration
	// gapFrom and gapTo are the first and the last of the latest reads with fewer instances than the target, and listed is what the last had.
	gapFrom, gapTo time.Time
	listed         []string
	finding        error
}

func (w *listWatch) see(group cloudprovider.NodeGroup, now time.Time) {
	if gap := w.gapTo.Sub(w.gapFrom); gap > w.tolerance {
		for _, instance := range group.Instances {
			if instance.State != cloudprovider.InstanceDeleting && !slices.Contains(w.listed, instance.ID) && w.existedUnlisted(instance) {
				w.finding = fmt.Errorf("expected instance %q to be listed from its creation, but the list lacked it for %s after the target counted it",
					instance.ID, gap.Round(time.Second))
			}
		}
	}
	switch w.listed = liveIDs(group); {
	case len(w.listed) >= group.TargetSize:
		w.gapFrom, w.gapTo = time.Time{}, time.Time{}
	case w.gapFrom.IsZero():
		w.gapFrom, w.gapTo = now, now
	default:
		w.gapTo = now
	}
}

// existedUnlisted goes by the instance's creation time. Without one, having booted already is the evidence.
func (w *listWatch) existedUnlisted(instance cloudprovider.Instance) bool {
	if instance.Created.IsZero() {
		return instance.State == cloudprovider.InstanceRunning || instance.State == cloudprovider.InstanceUnknown
	}
	return w.gapTo.Sub(instance.Created) > w.tolerance
}

func (s *Suite) listsPromptly(context.Context) error { return s.listing.finding }
