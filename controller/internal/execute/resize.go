package execute

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	"github.com/plimsoll-autoscaler/plimsoll/internal/wire"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// longestResize leaves the time limit to the backend, which knows how long its provider may take over an order.
const longestResize = 30 * time.Minute

// resize orders once. After a failure it takes a later plan to order again, and the revision
// keeps even that from applying twice.
func (e *Executor) resize(ctx context.Context, j *job) ending {
	sizes := []any{"from", j.from, "to", j.to}
	if e.DryRun {
		e.report(j, dryRun, withLaunches(j.why, j.launches), sizes...)
		return final
	}
	request := &plimsollv1.ScaleNodeGroupRequest{
		GroupId: j.group, TargetSize: &j.to, SessionToken: j.plan.GetSessionToken(), Launches: j.launches, RequestId: j.request,
	}
	if j.revision != "" {
		request.ExpectedRevision = &j.revision
	}
	call, cancel := context.WithTimeout(ctx, longestResize)
	defer cancel()
	_, err := e.Backend.ScaleNodeGroup(call, request)
	switch cause := wire.ReasonOf(err); {
	case err == nil:
		e.report(j, done, withLaunches(j.why, j.launches), sizes...)
		return final
	case cause == wire.RevisionMismatch, cause == wire.Fenced, ctx.Err() != nil:
		e.Log.Debug("the resize was overtaken", "group", j.group, "error", err)
	default:
		e.report(j, failed, withLaunches(reason.ResizeFailed.With(
			"from", strconv.Itoa(int(j.from)), "to", strconv.Itoa(int(j.to)), "error", words(err), "cause", string(cause)), j.launches))
	}
	return onNewPlan
}

// mostLaunchesNamed keeps an outcome's message readable, and within what the history keeps of it.
const mostLaunchesNamed = 8

// withLaunches adds to a reason what was asked of the catalogue.
func withLaunches(why *plimsollv1.Reason, launches []*plimsollv1.Launch) *plimsollv1.Reason {
	if len(launches) == 0 || why == nil {
		return why
	}
	var named []string
	for _, launch := range launches[:min(len(launches), mostLaunchesNamed)] {
		ids := launch.GetOfferingIds()
		text := fmt.Sprintf("%d of %s", launch.GetCount(), strings.Join(ids[:min(len(ids), 1)], ""))
		if len(ids) > 1 {
			text += " (or " + reason.Counted(len(ids)-1, "alternative(s)") + ")"
		}
		named = append(named, text)
	}
	if len(launches) > mostLaunchesNamed {
		named = append(named, fmt.Sprintf("%d of other kinds", wire.CountLaunched(launches[mostLaunchesNamed:])))
	}
	why = proto.CloneOf(why)
	why.Message += "; the order was for " + strings.Join(named, ", ")
	return why
}
