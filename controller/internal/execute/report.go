package execute

import (
	"context"
	"log/slog"
	"strings"

	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/plimsoll-autoscaler/plimsoll/controller/internal/events"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrecord"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

const (
	done   = plimsollv1.OutcomeResult_OUTCOME_RESULT_DONE
	failed = plimsollv1.OutcomeResult_OUTCOME_RESULT_FAILED
	vetoed = plimsollv1.OutcomeResult_OUTCOME_RESULT_VETOED
	dryRun = plimsollv1.OutcomeResult_OUTCOME_RESULT_DRY_RUN
)

// report tells the backend, the log, the metrics and the node's events what came of a job.
func (e *Executor) report(j *job, result plimsollv1.OutcomeResult, why *plimsollv1.Reason, details ...any) {
	outcome := &plimsollv1.Outcome{
		PlanId: j.plan.GetId(), Action: j.step.action(), Result: result,
		GroupId: j.group, InstanceId: j.instance, NodeName: j.node, Reason: why, Time: timestamppb.Now(),
	}
	e.Report(outcome)
	action := strings.ToLower(strings.TrimPrefix(outcome.GetAction().String(), "ACTION_"))
	ended := strings.ToLower(strings.TrimPrefix(result.String(), "OUTCOME_RESULT_"))
	e.Metrics.Actions.WithLabelValues(action, ended).Inc()

	level, message := slog.LevelInfo, action+" "+ended
	switch result {
	case dryRun:
		message = "would " + action
	case done:
		e.nodeEvent(j, corev1.EventTypeNormal, "ScaleDown", map[step]string{stepDrain: "drained", stepDelete: "deleting the instance"}[j.step])
	default:
		level = slog.LevelWarn
		e.nodeEvent(j, corev1.EventTypeWarning, "ScaleDownFailed", events.Sentence(why))
	}
	e.Log.With(j.logFields()...).With(details...).Log(context.Background(), level, message, "code", why.GetCode(), "reason", why.GetMessage())
}

func (s step) action() plimsollv1.Action {
	switch s {
	case stepResize:
		return plimsollv1.Action_ACTION_RESIZE
	case stepDelete, stepDeleteInstance, stepDeleteObject:
		return plimsollv1.Action_ACTION_DELETE
	default:
		return plimsollv1.Action_ACTION_DRAIN
	}
}

func (j *job) logFields() []any {
	var fields []any
	for _, field := range [][2]string{{"group", j.group}, {"instance", j.instance}, {"node", j.node}} {
		if field[1] != "" {
			fields = append(fields, field[0], field[1])
		}
	}
	return fields
}

func (e *Executor) nodeEvent(j *job, kind, name, message string) {
	if j.node != "" && !e.DryRun {
		e.Events.Event(events.Node(j.node, types.UID(j.uid)), kind, name, message)
	}
}

func (e *Executor) warnOf(ctx context.Context, j *job, message string, err error) {
	if err != nil && ctx.Err() == nil && !apierrors.IsNotFound(err) {
		e.Log.Warn(message, append(j.logFields(), "error", err)...)
	}
}

// words returns an error's message, fit to be sent.
func words(err error) string {
	return strings.ToValidUTF8(status.Convert(err).Message(), "")
}

func (e *Executor) countRemovals() {
	counts := map[drainrecord.Phase]int{}
	for _, phase := range e.marked {
		counts[phase]++
	}
	for _, phase := range drainrecord.Phases {
		e.Metrics.Removals.WithLabelValues(strings.ToLower(string(phase))).Set(float64(counts[phase]))
	}
}
