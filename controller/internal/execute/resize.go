package execute

import (
	"context"
	"strconv"
	"time"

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
		e.report(j, dryRun, j.why, sizes...)
		return final
	}
	request := &plimsollv1.ScaleNodeGroupRequest{GroupId: j.group, TargetSize: &j.to, SessionToken: j.plan.GetSessionToken()}
	if j.revision != "" {
		request.ExpectedRevision = &j.revision
	}
	call, cancel := context.WithTimeout(ctx, longestResize)
	defer cancel()
	_, err := e.Backend.ScaleNodeGroup(call, request)
	switch cause := wire.ReasonOf(err); {
	case err == nil:
		e.report(j, done, j.why, sizes...)
		return final
	case cause == wire.RevisionMismatch, cause == wire.Fenced, ctx.Err() != nil:
		e.Log.Debug("the resize was overtaken", "group", j.group, "error", err)
	default:
		e.report(j, failed, reason.ResizeFailed.With(
			"from", strconv.Itoa(int(j.from)), "to", strconv.Itoa(int(j.to)), "error", words(err), "cause", string(cause)))
	}
	return onNewPlan
}
