package groups

import (
	"maps"
	"slices"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/internal/provider/groupcheck"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/timing"
)

// Handover is what the next backend must know in order not to repeat this one's writes.
// Its JSON is part of the note's format.
type Handover struct {
	// Backend names the process that made the writes.
	Backend string  `json:"backend,omitempty"`
	Writes  []Write `json:"writes,omitempty"`
}

// Write is a change of target, the deletion of an instance, or both. With launches and no change of target, it is what an order still lacks.
type Write struct {
	Group     string    `json:"group"`
	From      int32     `json:"from,omitempty"`
	To        int32     `json:"to,omitempty"`
	Instance  string    `json:"instance,omitempty"`
	Certainty Certainty `json:"certainty"`
	Request   string    `json:"request,omitempty"`
	Launches  []Launch  `json:"launches,omitempty"`
	// Time is zero for an intended write, which can be sent for as long as its plan stands, and for one still under way.
	Time time.Time `json:"time,omitzero"`
}

// WithoutAlternatives returns a smaller handover, whose launches name only their first offerings.
func (h Handover) WithoutAlternatives() Handover {
	h.Writes = slices.Clone(h.Writes)
	for i := range h.Writes {
		launches := slices.Clone(h.Writes[i].Launches)
		for j, launch := range launches {
			launches[j].Offerings = launch.Offerings[:min(len(launch.Offerings), 1)]
		}
		h.Writes[i].Launches = launches
	}
	return h
}

// Handover returns the writes that no read has confirmed, followed by the intended ones.
func (w *Writer) Handover(intended []Write) Handover {
	w.mu.Lock()
	defer w.mu.Unlock()
	var writes []Write
	for _, shown := range w.view.Groups {
		writes = w.groups[shown.GetId()].appendUnconfirmed(writes)
	}
	for _, id := range slices.Sorted(maps.Keys(w.inherited)) {
		writes = append(writes, w.inherited[id]...)
	}
	if writes = append(writes, intended...); len(writes) == 0 {
		return Handover{}
	}
	return Handover{Backend: w.incarnation, Writes: writes}
}

func (g *group) appendUnconfirmed(writes []Write) []Write {
	for _, o := range g.orders {
		if len(o.pending) > 0 && o.counted(g.shown.GetTargetSize()) {
			writes = append(writes, Write{Group: g.id, Certainty: Accepted, Request: o.id, Launches: o.pending})
		}
	}
	deletions := maps.Clone(g.deletions)
	for _, s := range g.steps {
		delete(deletions, s.instance)
		if s.certainty == sending {
			s.certainty, s.at = Unknown, time.Time{}
		}
		writes = append(writes, Write{Group: g.id, From: s.from, To: s.to, Instance: s.instance, Certainty: s.certainty, Request: s.request, Time: s.at.UTC()})
	}
	// An instance that reads show as being deleted is handed over too: that may be the provider's own memory, which ends with it.
	for _, id := range slices.Sorted(maps.Keys(deletions)) {
		if d := deletions[id]; d.certainty != sending {
			writes = append(writes, Write{Group: g.id, Instance: id, Certainty: d.certainty, Time: d.at.UTC()})
		}
	}
	return writes
}

// Inherit takes over another backend's writes. It ignores its own, which it knows better.
func (w *Writer) Inherit(handover Handover) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if handover.Backend == w.incarnation || handover.Backend == w.inheritedOf {
		return
	}
	now := time.Now()
	w.inherited, w.inheritedOf = map[string][]Write{}, handover.Backend
	for _, write := range handover.Writes {
		write.Time = timing.Earlier(write.Time, now)
		w.inherited[write.Group] = append(w.inherited[write.Group], write)
	}
	for id := range w.inherited {
		if g := w.groups[id]; g != nil && g.read != nil {
			w.inherit(g, g.read)
			for _, s := range g.catchUp(g.read, asOf(g.read, now)) {
				g.cancelRest(s, s.underWay)
			}
			w.publish(g)
			g.reader.reschedule()
		}
	}
}

// inherit lays the inherited writes over a group, unless this backend has made later ones.
func (w *Writer) inherit(g *group, read *plimsollv1.NodeGroup) {
	writes := w.inherited[g.id]
	delete(w.inherited, g.id)
	ownOrders := len(g.orders)
	for _, write := range writes {
		if _, known := g.deletions[write.Instance]; known || write.Time.Before(g.written) {
			continue
		}
		s := step{instance: write.Instance, request: write.Request, certainty: write.Certainty, at: write.Time}
		if s.certainty != Accepted && s.certainty != Unknown {
			s.certainty = Intended
		}
		if write.From == g.target(write.From) && min(write.From, write.To) >= 0 && write.To <= groupcheck.MostInstances && time.Since(write.Time) < g.lag {
			s.from, s.to = write.From, write.To
		}
		if write.Request != "" && ownOrders == 0 {
			// A plan may still list the order that the step before it has sent.
			sent := slices.ContainsFunc(g.steps, func(s step) bool { return s.request == write.Request })
			g.orders.inherit(write, sent || s.to == write.To)
		}
		if s.instance != "" || s.from != s.to {
			g.record(s)
		}
	}
	if len(g.orders) > ownOrders {
		g.orders.matchNewest(read, max(g.target(read.GetTargetSize()), read.GetTargetSize()))
		g.rewritten = true
	}
}
