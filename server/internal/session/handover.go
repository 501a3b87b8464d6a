package session

import (
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/server/internal/planner"
)

const (
	// longestGap is for how long the cluster may go unseen without its timers starting again. A node that was
	// unneeded before a longer gap may have been busy in it, and the controller has by then taken its marks off.
	longestGap = 2 * time.Minute
	// predecessorWait is how long a fenced stream has to finish its last plan.
	predecessorWait = 5 * time.Second
)

// handover is what a stream's planner leaves for the next stream's. Without it, a proxy that cuts streams
// more often than a node must stay unneeded would keep every node for ever.
type handover struct {
	memory planner.Handover
	// heard is when the controller last vouched for the cluster.
	heard time.Time
}

// lineage is the streams that continue one another. A dry run's timers never count for a live stream.
type lineage struct {
	cluster string
	dryRun  bool
}

func (s *session) lineage() lineage { return lineage{s.hello.GetClusterUid(), s.dryRun()} }

// handOver keeps the memory of a session whose stream has ended, unless that of a later one is kept.
func (h *Hub) handOver(s *session) {
	left := handover{memory: s.planner.Handover(), heard: s.heard}
	h.mu.Lock()
	defer h.mu.Unlock()
	for key, old := range h.handovers {
		if time.Since(old.heard) > longestGap {
			delete(h.handovers, key)
		}
	}
	if !left.heard.Before(h.handovers[s.lineage()].heard) {
		h.handovers[s.lineage()] = left
	}
}

// takeOver carries on from the last stream, if that was lately. Its memory is newer than any note.
func (s *session) takeOver() {
	if s.predecessorEnded != nil {
		select {
		case <-s.predecessorEnded:
		case <-time.After(predecessorWait):
		}
	}
	s.hub.mu.Lock()
	left, found := s.hub.handovers[s.lineage()]
	s.hub.mu.Unlock()
	if !found || time.Since(left.heard) > longestGap {
		return
	}
	if err := s.planner.TakeOver(left.memory); err != nil {
		s.log.Warn("the timers start again", "error", err)
	}
}
