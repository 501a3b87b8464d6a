package auth

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/plimsoll-autoscaler/plimsoll/internal/wire"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/metrics"
)

// Guard puts a gate before the API and the HTTP routes, and writes the audit lines.
type Guard struct {
	*Gate
	log      *slog.Logger
	metrics  *metrics.Metrics
	refusals *refusalLog
}

// NewGuard returns a guard that has refused nobody yet.
func NewGuard(gate *Gate, log *slog.Logger, metrics *metrics.Metrics) Guard {
	g := Guard{Gate: gate, log: log, metrics: metrics}
	g.refusals = newRefusalLog(func(kind refusalKind, unlogged int) {
		g.write(context.Background(), slog.String("role", kind.role.String()), slog.String("reason", kind.reason), slog.Int("unlogged", unlogged))
	})
	return g
}

// attempt is one request, as far as the audit trail is concerned.
type attempt struct {
	caller Caller
	from   string
	method string
}

// audit counts an error, and writes a line unless such refusals are flooding in. It is never given a credential.
func (g Guard) audit(ctx context.Context, a attempt, err error, details ...slog.Attr) {
	reason := string(wire.ReasonOf(err))
	if err != nil {
		g.metrics.Refusals.WithLabelValues(reason).Inc()
	}
	if changedNothing(err) && !g.refusals.admits(refusalKind{a.caller.Role, reason}) {
		return
	}
	line := []slog.Attr{slog.String("caller", a.caller.Name), slog.String("role", a.caller.Role.String()), slog.String("from", a.from), slog.String("method", a.method)}
	line = append(line, details...)
	line = append(line, slog.String("code", status.Code(err).String()))
	if err != nil {
		line = append(line, slog.String("reason", reason), slog.String("error", fmt.Sprintf("%.1024s", status.Convert(err).Message())))
	}
	g.write(ctx, line...)
}

// changedNothing tells a refusal from a mutation that did or may have taken effect, which always has its line.
func changedNothing(err error) bool {
	switch status.Code(err) {
	case codes.Unauthenticated, codes.PermissionDenied, codes.ResourceExhausted, codes.InvalidArgument,
		codes.NotFound, codes.OutOfRange, codes.FailedPrecondition, codes.Aborted:
		return true
	default:
		return false
	}
}

// write ignores the log level.
func (g Guard) write(ctx context.Context, line ...slog.Attr) {
	record := slog.NewRecord(time.Now(), slog.LevelInfo, "audit", 0)
	record.AddAttrs(line...)
	// There is nowhere to report a log that cannot be written.
	_ = g.log.Handler().Handle(ctx, record)
}

// clip keeps a stranger's text from swelling the log.
func clip(text string) string { return text[:min(len(text), 256)] }
