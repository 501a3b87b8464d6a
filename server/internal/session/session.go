package session

import (
	"context"
	"crypto/rand"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/internal/amount"
	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	"github.com/plimsoll-autoscaler/plimsoll/internal/version"
	"github.com/plimsoll-autoscaler/plimsoll/internal/wire"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/groups"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/planner"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/timing"
)

// session is one stream and its planner.
type session struct {
	hub          *Hub
	log          *slog.Logger
	hello        *plimsollv1.Hello
	token        string
	capabilities capabilities
	// maxDrains is the controller's own cap, if it has one.
	maxDrains *amount.Amount
	end       context.CancelCauseFunc
	// predecessorEnded is that of the live session before this one, or nil.
	predecessorEnded <-chan struct{}
	// hasPlan is guarded by the hub's lock.
	hasPlan bool

	inbox        <-chan *plimsollv1.SyncRequest
	outbox       chan *plimsollv1.Plan
	reconfigured chan struct{}
	// Other goroutines have the loop run their questions. An urgent one does not wait for a burst to end.
	questions, urgentQuestions chan func()
	// ended is closed when the loop has ended. From then on, afterwards guards the fields below.
	ended      chan struct{}
	afterwards sync.Mutex

	planner *planner.Planner
	// faulty is set once the planner has refused a change or panicked, and can no longer be asked.
	faulty   bool
	groups   groups.View
	complete bool
	sequence uint64
	heard    time.Time
	// warnings date from the stream's start, and controllerWarnings from the last heartbeat.
	warnings, controllerWarnings []*plimsollv1.Reason
	// settingWarnings name the settings that the controller cannot follow.
	settingWarnings []*plimsollv1.Reason
	notes           noteWriter

	schedule
	published
}

func (h *Hub) newSession(first *plimsollv1.SyncRequest, inbox <-chan *plimsollv1.SyncRequest, end context.CancelCauseFunc) (*session, error) {
	hello := first.GetHello()
	s := &session{
		hub: h, hello: hello, capabilities: hello.GetCapabilities(), token: rand.Text(), end: end,
		inbox: inbox, outbox: make(chan *plimsollv1.Plan, 1), reconfigured: make(chan struct{}, 1),
		questions: make(chan func()), urgentQuestions: make(chan func()), ended: make(chan struct{}),
		sequence: first.GetSequence(), heard: time.Now(),
	}
	s.log = h.log.With("cluster", hello.GetClusterUid(), "epoch", hello.GetEpoch(), "dryRun", s.dryRun())
	if hello.GetMaxDrains() != "" {
		limit, err := amount.Parse(hello.GetMaxDrains())
		if err != nil {
			return nil, wire.Errorf(wire.InvalidArgument, "hello.max_drains: %v", err)
		}
		s.maxDrains = &limit
	}
	return s, nil
}

func (s *session) dryRun() bool {
	return s.hello.GetExecution() == plimsollv1.Execution_EXECUTION_DRY_RUN
}

func (s *session) isLive() bool { return !s.dryRun() }

// start follows the admission, so that a refused stream's note is never read.
func (s *session) start() {
	s.log.Info("a controller has connected", "controllerVersion", s.hello.GetControllerVersion(), "kubernetesVersion", s.hello.GetKubernetesVersion())
	s.planner = planner.New(s.planning())
	if err := s.restore(s.hello.GetNote()); err != nil {
		s.warn(reason.NoteIgnored.With("error", err.Error()))
		s.planner = planner.New(s.planning())
	}
	s.adoptHistory()
	if s.maxDrains != nil {
		s.planner.LimitDrains(*s.maxDrains)
	}
	if s.capabilities.lack(plimsollv1.Capability_CAPABILITY_PARTIAL_DRAINS) {
		s.planner.ForgoStages()
	}
	if theirs := s.hello.GetControllerVersion(); skewed(theirs, version.String()) {
		s.warn(reason.VersionSkew.With("controller", theirs, "backend", version.String()))
	}
}

// adoptHistory takes in what a live controller has stored. Without it, the history begins now.
func (s *session) adoptHistory() {
	if !s.isLive() {
		return
	}
	now := time.Now()
	s.hub.History.Begin(now)
	if stored := s.hello.GetHistory(); len(stored) > 0 {
		if err := s.hub.History.Merge(stored, now); err != nil {
			s.log.Warn("the controller's history cannot be read", "error", err)
		}
	}
}

func (s *session) warn(warning *plimsollv1.Reason) {
	s.log.Warn(warning.GetMessage(), "code", warning.GetCode())
	s.warnings = append(s.warnings, warning)
}

// skewed reports whether two versions differ by more than a patch. An unknown version differs from none.
func skewed(a, b string) bool {
	minor := func(version string) string {
		parts := strings.SplitN(strings.TrimPrefix(version, "v"), ".", 3)
		return strings.Join(parts[:min(2, len(parts))], ".")
	}
	return a != "" && b != "" && minor(a) != minor(b)
}

// handle takes one message in. Planning is left to the loop.
func (s *session) handle(ctx context.Context, request *plimsollv1.SyncRequest) error {
	now := time.Now()
	s.heard, s.sequence = now, max(s.sequence, request.GetSequence())
	switch message := request.GetMessage().(type) {
	case *plimsollv1.SyncRequest_Hello:
		return wire.Errorf(wire.InvalidArgument, "hello: a stream has only one")
	case *plimsollv1.SyncRequest_Changes:
		s.noteBurst(now)
		return s.apply(message.Changes)
	case *plimsollv1.SyncRequest_SnapshotEnd:
		return s.endSnapshot(ctx)
	case *plimsollv1.SyncRequest_Outcome:
		s.record(message.Outcome, now)
	case *plimsollv1.SyncRequest_Heartbeat:
		s.controllerWarnings = message.Heartbeat.GetWarnings()
	}
	return nil
}

func (s *session) apply(changes *plimsollv1.ClusterChanges) error {
	if err := checkChanges(changes, "changes"); err != nil {
		return err
	}
	s.dirty, s.faulty = true, true
	if err := s.planner.Apply(changes); err != nil {
		return wire.Errorf(wire.InvalidArgument, "changes.%v", err)
	}
	if count := s.planner.Objects(); count > s.hub.mostObjects {
		return wire.Errorf(wire.LimitExceeded, "changes: the cluster has %d objects, and the limit is %d", count, s.hub.mostObjects)
	}
	s.faulty = false
	return nil
}

func (s *session) endSnapshot(ctx context.Context) error {
	if s.complete {
		return wire.Errorf(wire.InvalidArgument, "snapshot_end: a stream has only one")
	}
	s.log.Info("the snapshot is complete", "objects", s.planner.Objects())
	s.takeOver()
	s.complete, s.dirty, s.burst = true, true, burst{}
	err := s.hub.writer.Refresh(ctx)
	s.setGroups()
	return err
}

func (s *session) record(outcome *plimsollv1.Outcome, now time.Time) {
	if s.isLive() {
		s.hub.History.Add(outcome, now)
	}
	if outcome.GetAction() == plimsollv1.Action_ACTION_RESIZE && outcome.GetResult() == plimsollv1.OutcomeResult_OUTCOME_RESULT_FAILED {
		delete(s.uptake, outcome.GetGroupId())
	}
	s.planner.Record(outcome, now)
	s.dirty = true
	s.hub.metrics.Acted(outcome)
	s.log.Info("the controller reports an outcome", "action", outcome.GetAction().String(), "result", outcome.GetResult().String(),
		"group", outcome.GetGroupId(), "node", outcome.GetNodeName(), "reason", outcome.GetReason().GetMessage())
	if outcome.GetResult() == plimsollv1.OutcomeResult_OUTCOME_RESULT_FAILED {
		s.renewal = timing.Earlier(s.renewal, now.Add(retryAfter))
	}
}
