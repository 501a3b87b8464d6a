package groups

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// unlistedWait is how long a group that drops out of the list is reported before it is forgotten.
const unlistedWait = 5 * time.Minute

// absorb takes in the read that has just ended.
func (w *Writer) absorb(r *reader, listed list, err error) {
	now := time.Now()
	if err != nil && r.err == nil {
		w.log.Warn("the provider cannot be read", "error", err)
	}
	r.ended, r.err = now, err
	if err != nil {
		r.failures++
		w.publish(w.failAll(r, err, now)...)
		return
	}
	r.failures, r.awaited, r.owners = 0, false, listed.owners
	rivals := w.screenAcross(r, listed, now)
	w.merge(r, listed.groups, now)
	w.publish(slices.AppendSeq(rivals, maps.Values(r.groups))...)
}

// failAll puts an error on a provider's groups, and returns them. A named provider with none gets one to show it on.
func (w *Writer) failAll(r *reader, err error, now time.Time) []*group {
	if r.source.Name != "" {
		if r.awaited = false; len(r.groups) == 0 {
			w.add(r, r.source.AllGroups())
		}
	}
	for _, g := range r.groups {
		g.fail(err, now)
	}
	return slices.Collect(maps.Values(r.groups))
}

// screenAcross refuses the groups that share an instance with another provider's, and returns that provider's.
func (w *Writer) screenAcross(r *reader, listed list, now time.Time) (rivals []*group) {
	for _, other := range w.readers {
		for i := 0; other != r && i < len(listed.groups); i++ {
			l := &listed.groups[i]
			for _, instance := range l.group.GetInstances() {
				if rival := other.groups[other.owners[providerID(instance)]]; rival != nil {
					l.err = listedInBoth(providerID(instance), rival.id, l.id)
					rival.fail(l.err, now)
					rivals = append(rivals, rival)
					break
				}
			}
		}
	}
	return rivals
}

func (w *Writer) add(r *reader, id string) *group {
	g := &group{
		id: id, reader: r, turn: make(chan struct{}, 1), departed: map[string]time.Time{},
		overlay: overlay{lag: r.source.Lag(), deletions: map[string]deletion{}},
	}
	r.groups[id], w.groups[id] = g, g
	return g
}

func (w *Writer) merge(r *reader, listed []listing, now time.Time) {
	unlisted := maps.Clone(r.groups)
	for _, l := range listed {
		delete(unlisted, l.id)
		g := r.groups[l.id]
		if g == nil {
			g = w.add(r, l.id)
		}
		g.unlisted = time.Time{}
		w.noteCatalogue(g, l.catalogue)
		if l.err == nil {
			l.err = g.checkAge(l.group, now)
		}
		if l.err == nil {
			l.err = g.doubt(l.group, now)
		}
		switch {
		case l.err == nil:
			g.catalogue = l.catalogue
			w.inherit(g, l.group)
			g.accept(l.group, asOf(l.group, r.began), now)
		case !errors.Is(l.err, errUnconfirmed):
			g.fail(l.err, now)
		}
	}
	for id, g := range unlisted {
		if g.unlisted.IsZero() {
			g.unlisted = now
		}
		if g.read == nil || now.Sub(g.unlisted) >= unlistedWait {
			delete(r.groups, id)
			delete(w.groups, id)
			w.regrouped = true
			continue
		}
		g.fail(fmt.Errorf("%w: the provider no longer lists this group", cloudprovider.ErrNotFound), now)
	}
}

func (w *Writer) noteCatalogue(g *group, c *catalogue) {
	if c == nil || c == g.screened {
		return
	}
	if g.screened = c; c.fault != nil {
		w.log.Warn("some offerings make no sense", "group", g.id, "error", c.fault)
	}
}

func (g *group) accept(read *plimsollv1.NodeGroup, began, now time.Time) {
	earlier := instancesByID(g.read)
	dateFailures(read, earlier, now)
	dateShortages(read, g.read, now)
	g.expireShortages(now)
	for _, instance := range read.GetInstances() {
		if _, back := g.departed[instance.GetId()]; g.read != nil && earlier[instance.GetId()] == nil && !back {
			g.orders.match(instance)
		}
	}
	if g.read == nil || read.GetTargetSize() > g.read.GetTargetSize() ||
		slices.ContainsFunc(read.GetInstances(), func(i *plimsollv1.Instance) bool { return earlier[i.GetId()] == nil }) {
		g.grew = now
	}
	g.read, g.readAt, g.failure, g.failures = read, began, nil, 0

	steps, deletions, uncertain := slices.Clone(g.steps), len(g.deletions), g.uncertain()
	for _, s := range g.catchUp(read, began) {
		g.cancelRest(s, s.underWay)
		// An order that came in part is no mark against the group. The next one shows whether the rest can be had.
		if s.grows() && s.to > read.GetTargetSize() && s.certainty != Intended && !s.underWay {
			g.growthFailure = failureAt(fmt.Errorf("%w: a target of %d was sent and still reads %d; if the provider needs longer to answer, raise its timeout",
				cloudprovider.ErrOutcomeUnknown, s.to, read.GetTargetSize()), now)
		}
	}
	g.rewritten = g.rewritten || !slices.Equal(steps, g.steps) || deletions != len(g.deletions) || uncertain != g.uncertain()
}

// dateFailures gives each failed instance the time at which a read first showed it so.
func dateFailures(read *plimsollv1.NodeGroup, earlier map[string]*plimsollv1.Instance, now time.Time) {
	for _, instance := range read.GetInstances() {
		if instance.GetFailure() != nil {
			instance.Failure.Time = cmp.Or(earlier[instance.GetId()].GetFailure().GetTime(), timestamppb.New(now))
		}
	}
}
