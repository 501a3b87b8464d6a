// Package session runs a planner for each Sync stream, and decides which stream may act.
package session

import (
	"cmp"
	"log/slog"
	"slices"
	"sync"

	"github.com/plimsoll-autoscaler/plimsoll/internal/config"
	"github.com/plimsoll-autoscaler/plimsoll/internal/wire"
	"github.com/plimsoll-autoscaler/plimsoll/internal/wire/history"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/groups"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/metrics"
)

// Settings are the parts of the config file that sessions follow.
type Settings struct {
	ClusterUID string
	Planning   config.Planning
}

// Hub holds a backend's sessions: at most one live one, and a few dry runs. Its errors are gRPC errors.
type Hub struct {
	// History is what live controllers have stored and reported. It outlives their streams.
	History history.History

	writer  *groups.Writer
	log     *slog.Logger
	metrics *metrics.Metrics
	// mostObjects is a field so that a test can reach it.
	mostObjects int
	whatIfs     *whatIfLimits

	mu       sync.Mutex
	settings Settings
	// liveCluster is the cluster of the first live stream.
	liveCluster string
	// open holds the streams that have been neither fenced nor ended, oldest first.
	open []*session
	// shown is the session whose plan GetPlan reports. It outlives its stream until another has a plan.
	shown *session
	// lastLiveEnded is closed once the latest live session has ended and handed over.
	lastLiveEnded <-chan struct{}
	handovers     map[lineage]handover
	closed        bool
}

// NewHub returns a hub without sessions.
func NewHub(writer *groups.Writer, settings Settings, log *slog.Logger, metrics *metrics.Metrics) *Hub {
	return &Hub{
		writer: writer, settings: settings, log: log, metrics: metrics,
		mostObjects: mostObjects, whatIfs: newWhatIfLimits(), handovers: map[lineage]handover{},
	}
}

// Configure replaces the settings of every session.
func (h *Hub) Configure(settings Settings) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.settings = settings
	h.endForeign()
	for _, s := range h.open {
		select {
		case s.reconfigured <- struct{}{}:
		default:
		}
	}
}

// Close ends every stream, and refuses new ones.
func (h *Hub) Close() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.closed = true
	h.endWhere(func(*session) error { return errShuttingDown })
}

var errShuttingDown = wire.Errorf(wire.ShuttingDown, "the backend is shutting down")

// Permit returns an error if a mutation belongs to a plan that may no longer be carried out.
// One without a token belongs to no plan.
func (h *Hub) Permit(token string, execution plimsollv1.Execution) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch s := h.find(func(s *session) bool { return s.token == token }); {
	case token == "":
		return nil
	case s == nil:
		return wire.Errorf(wire.Fenced, "session_token: the stream that made this plan has ended or been replaced")
	case s.dryRun() && execution != plimsollv1.Execution_EXECUTION_DRY_RUN:
		return wire.Errorf(wire.Fenced, "session_token: the plans of a dry run cannot be carried out")
	}
	return nil
}

func (h *Hub) admit(s *session) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.closed {
		return errShuttingDown
	}
	if err := h.checkCluster(s); err != nil {
		return err
	}
	live := h.live()
	switch {
	case s.dryRun() && len(slices.DeleteFunc(slices.Clone(h.open), (*session).isLive)) >= mostDryRuns:
		return wire.Errorf(wire.LimitExceeded, "hello.execution: %d dry runs are open, which is the limit", mostDryRuns)
	case s.dryRun():
	case live != nil && live.hello.GetEpoch() > s.hello.GetEpoch():
		return wire.Errorf(wire.Fenced, "hello.epoch: a controller of epoch %d holds the stream, and this one has %d", live.hello.GetEpoch(), s.hello.GetEpoch())
	default:
		h.endWhere(func(other *session) error {
			if other != live {
				return nil
			}
			return wire.Errorf(wire.Fenced, "a controller of epoch %d has opened a newer stream", s.hello.GetEpoch())
		})
		s.predecessorEnded, h.lastLiveEnded = h.lastLiveEnded, s.ended
		h.liveCluster = s.hello.GetClusterUid()
		h.endForeign()
	}
	h.open = append(h.open, s)
	h.metrics.ControllerConnected.Set(1)
	return nil
}

// checkCluster lets a dry run hold the backend only against other dry runs, and only while it is open.
func (h *Hub) checkCluster(s *session) error {
	served := cmp.Or(h.settings.ClusterUID, h.liveCluster)
	if served == "" && s.dryRun() && len(h.open) > 0 {
		served = h.open[0].hello.GetClusterUid()
	}
	if uid := s.hello.GetClusterUid(); served != "" && uid != served {
		return wire.Errorf(wire.WrongCluster, "hello.cluster_uid: this backend serves cluster %q, not %q", served, uid)
	}
	return nil
}

func (h *Hub) endForeign() {
	h.endWhere(h.checkCluster)
	if h.shown != nil && h.checkCluster(h.shown) != nil {
		h.shown = nil
	}
}

// endWhere ends the open sessions for which cause returns an error.
func (h *Hub) endWhere(cause func(*session) error) {
	var kept []*session
	for _, s := range h.open {
		if err := cause(s); err != nil {
			s.end(err)
		} else {
			kept = append(kept, s)
		}
	}
	if h.open = kept; len(kept) == 0 {
		h.metrics.ControllerConnected.Set(0)
	}
}

// leave keeps a session's last plan on show if that can still be explained.
func (h *Hub) leave(s *session, explicable bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.open = slices.DeleteFunc(h.open, func(other *session) bool { return other == s }); len(h.open) == 0 {
		h.metrics.ControllerConnected.Set(0)
	}
	if h.shown == s && !explicable {
		h.shown = nil
	}
	h.chooseShown()
}

// planned notes that a session has made its first plan.
func (h *Hub) planned(s *session) {
	h.mu.Lock()
	defer h.mu.Unlock()
	s.hasPlan = true
	h.chooseShown()
}

func (h *Hub) chooseShown() {
	h.shown = cmp.Or(
		h.find(func(s *session) bool { return s.hasPlan && s.isLive() }),
		h.find(func(s *session) bool { return s.hasPlan }),
		h.shown,
	)
}

func (h *Hub) live() *session { return h.find((*session).isLive) }

func (h *Hub) find(matches func(*session) bool) *session {
	if at := slices.IndexFunc(h.open, matches); at >= 0 {
		return h.open[at]
	}
	return nil
}

// Planning returns the settings in force.
func (h *Hub) Planning() config.Planning {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.settings.Planning
}
