package planner

import (
	"maps"
	"slices"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
)

// The planner can only guess at the scheduler's scores, and the same wrong guess would buy and remove nodes for as long
// as demand is steady. So what has proved futile is not tried again until the demand that it concerned changes.
// Other pods come and go all the time, and say nothing about it.

// mostRegrets allows for one coincidence, such as a node that fails just after another was removed.
const mostRegrets = 2

// futility is what has come of removals.
type futility struct {
	// Demand is the model's digest of all demand, as last seen.
	Demand uint64 `json:"demand,omitempty"`
	// Groups holds the groups that have lost nodes, by ID.
	Groups map[string]regret `json:"groups,omitempty"`
	// CalledOff holds the nodes whose replacement was bought in vain, and CalledOffUnder the demand at the time.
	CalledOff      map[string]bool     `json:"calledOff,omitempty"`
	CalledOffUnder map[string]evidence `json:"calledOffUnder,omitempty"`
}

type regret struct {
	// RemovedAt is when a drain was last under way. Open is set while an order would be its doing.
	RemovedAt time.Time `json:"removedAt"`
	Open      bool      `json:"open,omitempty"`
	// Before is the demand as those drains began: the workloads that lost pods, and those for which room was kept.
	Before evidence `json:"before,omitzero"`
	// Count is how often nodes had to be ordered after one, and Under the demand that they were last ordered for.
	Count int      `json:"count,omitempty"`
	Under evidence `json:"under,omitzero"`
}

// evidence is the demand under which something was tried.
type evidence struct {
	// Workloads holds the digests of those concerned, by key. A group's headroom has the empty key and no digest.
	Workloads map[string]uint64 `json:"workloads,omitempty"`
	// Demand and Load are the whole cluster's. NodeSize is that of one of the nodes concerned.
	Demand   uint64    `json:"demand,omitempty"`
	Load     float64   `json:"load,omitempty"`
	NodeSize float64   `json:"nodeSize,omitempty"`
	Time     time.Time `json:"time,omitzero"`
}

func (ps *pass) newEvidence(node *model.Node) evidence {
	size := weight(&model.Need{Requests: ps.model.Requests(node.Allocatable)})
	return evidence{Workloads: map[string]uint64{}, Demand: ps.model.DemandDigest, Load: ps.model.Load(), NodeSize: size, Time: ps.now}
}

func (e *evidence) add(w *model.Workload) {
	if ensure(&e.Workloads); w == nil {
		e.Workloads[""] = 0
	} else if _, known := e.Workloads[w.Key]; !known {
		e.Workloads[w.Key] = w.Digest()
	}
}

func (e *evidence) addTenants(node *model.Node) {
	var last *model.Workload
	for _, pod := range node.Pods {
		if pod.Workload != nil && pod.Workload != last && !pod.Daemon() {
			e.add(pod.Workload)
			last = pod.Workload
		}
	}
}

// outgrown reports whether enough new demand has come since to explain a lack of room.
func (ps *pass) outgrown(e *evidence) bool {
	return e.Demand != ps.model.DemandDigest && ps.model.Load()-e.Load > e.NodeSize/8
}

// outdated is asked whenever any demand changes. Such changes add up, so even those elsewhere outdate evidence in time.
func (ps *pass) outdated(e evidence) bool {
	for key, digest := range e.Workloads {
		if ps.model.Workload(key).Digest() != digest {
			return true
		}
	}
	return e.Load-ps.model.Load() >= max(e.NodeSize, e.Load/10) || ps.now.After(e.Time.Add(ps.waits.forgiveness))
}

func (f *futility) forget() {
	clear(f.Groups)
	clear(f.CalledOff)
	clear(f.CalledOffUnder)
}

func (ps *pass) forgetOutdated() {
	f := &ps.timers.Futile
	for id, r := range f.Groups {
		if r.Count > 0 && ps.outdated(r.Under) {
			r.Count, r.Under = 0, evidence{}
			f.Groups[id] = r
		}
		if r.Count == 0 && !ps.followsClosely(r.RemovedAt) {
			delete(f.Groups, id)
		}
	}
	maps.DeleteFunc(f.CalledOff, func(node string, _ bool) bool { return ps.outdated(f.CalledOffUnder[node]) })
	maps.DeleteFunc(f.CalledOffUnder, func(node string, _ evidence) bool { return !f.CalledOff[node] })
}

// reviewRemovals holds the pass's order against the removals just before it.
func (ps *pass) reviewRemovals() {
	f := &ps.timers.Futile
	if f.Demand != ps.model.DemandDigest {
		f.Demand = ps.model.DemandDigest
		ps.forgetOutdated()
	}
	if len(ps.bought) == 0 {
		return
	}
	for id, r := range f.Groups {
		if !r.Open || !ps.followsClosely(r.RemovedAt) {
			continue
		}
		if again := ps.boughtAgain(&r.Before); len(again.Workloads) > 0 {
			r.Count, r.Under = r.Count+1, again
		}
		r.Open, r.Before = false, evidence{}
		f.Groups[id] = r
	}
}

// boughtAgain returns the part of an earlier demand that is unchanged, and that the pass orders nodes for.
func (ps *pass) boughtAgain(before *evidence) evidence {
	again := evidence{Load: ps.model.Load(), NodeSize: before.NodeSize, Time: ps.now}
	if ps.outgrown(before) {
		return again
	}
	for _, node := range ps.bought {
		for _, guest := range node.Visitors() {
			w, key := guest.Pod.Workload, ""
			if w != nil {
				key = w.Key
			} else if guest.Pod.Need.Group == "" {
				continue
			}
			if digest, known := before.Workloads[key]; before.Demand == ps.model.DemandDigest || (known && digest == w.Digest()) {
				again.add(w)
			}
		}
	}
	return again
}

func (p *Planner) followsClosely(removal time.Time) bool {
	return !p.now.After(removal.Add(p.waits.unneeded / 2))
}

func (ps *pass) noteRemoval(m *member) {
	id := m.group().id
	r := ps.timers.Futile.Groups[id]
	if !ps.followsClosely(r.RemovedAt) {
		r.Open, r.Before = len(ps.bought) == 0, ps.newEvidence(m.node)
		for _, b := range ps.keptRoom() {
			r.Before.add(b.pods[0].Workload)
		}
	}
	if r.Open && m.state != draining {
		r.Before.addTenants(m.node)
	}
	r.RemovedAt = ps.now
	ps.timers.Futile.Groups[id] = r
}

// restraint returns why past attempts keep a node of a group, or nil. As a rule it has no need to look at the member.
func (p *Planner) restraint(g *group, m *member) *plimsollv1.Reason {
	if g != nil && p.timers.Futile.Groups[g.id].Count >= mostRegrets {
		return reason.RemovalsUndone.With("group", g.id)
	}
	if len(p.timers.Setbacks) == 0 {
		return nil
	}
	return p.setbackReason(m.node.Name)
}

// noteCalledOff remembers a node whose replacement came as ordered and had no room for its pods after all.
func (ps *pass) noteCalledOff(r *replacement, m *member, objection *plimsollv1.Reason) {
	failed := slices.ContainsFunc(ps.groups, func(g *group) bool { return g.lessons.Backoff.Until.After(r.Since) })
	noRoom := slices.ContainsFunc([]*reason.Kind{
		reason.CouldStrandPod, reason.NoRoomElsewhere, reason.PlatformUnproven, reason.WouldNarrowZones, reason.SpreadCountsDrainingNode,
	}, func(kind *reason.Kind) bool { return kind.Is(objection) })
	under := ps.newEvidence(m.node)
	atOrder := evidence{Demand: r.Demand, Load: r.Load, NodeSize: under.NodeSize}
	if noRoom && !failed && !ps.outgrown(&atOrder) {
		under.addTenants(m.node)
		ps.timers.Futile.CalledOff[m.node.Name], ps.timers.Futile.CalledOffUnder[m.node.Name] = true, under
	}
}
