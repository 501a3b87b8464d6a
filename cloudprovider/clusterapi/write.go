package clusterapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
)

// A deletion takes two writes. The first marks the Machine, which only ranks it. The second, conditional
// on the group's version, lowers the replicas and adds the Machine's name to the group's record. So
// whenever a crash comes, the record tells whether the replicas have been lowered for that Machine.
const (
	markKey   = "delete-machine"
	ourMark   = "plimsoll"
	recordKey = "plimsoll.dev/deleting-machines"

	// conflictAttempts allows for Cluster API's status updates, which change a group's version too.
	conflictAttempts = 8
	// markHeadStart is for Cluster API, which watches Machines and groups apart, to see the mark before the decrement.
	markHeadStart = 250 * time.Millisecond
	finishRetry   = 30 * time.Second
)

var errReadAgain = fmt.Errorf("%w: the Machine's mark keeps being removed", cloudprovider.ErrConflict)

// Resize implements cloudprovider.Provider.
func (p *Provider) Resize(ctx context.Context, groupID string, from, to int) error {
	ctx, done := p.begin(ctx, groupID)
	defer done()
	return p.withGroup(ctx, groupID, func(g *group, _ []*machine) error {
		if needed, err := g.view().CheckResize(from, to); !needed {
			return err
		}
		if to < from && g.Kind == kindPool {
			return fmt.Errorf("%w: lowering a MachinePool lets the cloud choose a victim", cloudprovider.ErrRefused)
		}
		return g.scale(ctx, to, nil)
	})
}

// Delete implements cloudprovider.Provider.
func (p *Provider) Delete(ctx context.Context, groupID, instance string) error {
	ctx, done := p.begin(ctx, groupID)
	defer done()
	unmark := func() error { return nil }
	err := p.withGroup(ctx, groupID, func(g *group, all []*machine) error {
		victim, err := g.victim(instance, all)
		if victim == nil {
			return err
		}
		if err := g.clearOtherMarks(ctx, victim); err != nil {
			return err
		}
		if g.marked(victim) {
			return g.scale(ctx, g.replicas()-1, victim)
		}
		// A deletion that a person took back is still on record, and with a new mark would pass for paid.
		if g.recorded(victim) {
			return cmp.Or(g.scale(ctx, g.replicas(), nil), errReadAgain)
		}
		unmark = func() error { return g.setMark(ctx, victim, nil) }
		if err := g.setMark(ctx, victim, new(ourMark)); err != nil {
			return err
		}
		time.Sleep(markHeadStart)
		return errReadAgain
	})
	if err != nil && !cloudprovider.LeavesOutcomeUnknown(err) {
		// The Machine stays, and should not be first in line. The next deletion clears a mark that this misses.
		_ = unmark()
	}
	return err
}

// begin waits for the group's turn, and starts the write's time.
func (p *Provider) begin(ctx context.Context, groupID string) (_ context.Context, done func()) {
	stored, _ := p.writing.LoadOrStore(groupID, new(sync.Mutex))
	lock := stored.(*sync.Mutex)
	lock.Lock()
	ctx, cancel := context.WithTimeout(ctx, p.config.Timeout)
	return ctx, func() { cancel(); lock.Unlock() }
}

// withGroup runs a write on a group that has just been read, and again if the group changed meanwhile.
// The write also gets the Machines of all groups.
func (p *Provider) withGroup(ctx context.Context, id string, write func(*group, []*machine) error) (err error) {
	for range conflictAttempts {
		var machines []*machine
		groups, readErr := p.readGroups(ctx, func(ctx context.Context) (_ []*machine, err error) {
			machines, err = list[machine](ctx, p.api, kindMachine, p.config.Namespace, p.watch.selector)
			return machines, err
		})
		if readErr != nil {
			return cloudprovider.Unwritten(readErr)
		}
		i := slices.IndexFunc(groups, func(g *group) bool { return g.id() == id })
		if i < 0 {
			return fmt.Errorf("%w: no group %q", cloudprovider.ErrNotFound, id)
		}
		if err := groups[i].view().Err; err != nil {
			return err
		}
		if err = write(groups[i], machines); !apierrors.IsConflict(err) && !errors.Is(err, errReadAgain) {
			break
		}
	}
	return classify(err)
}

// victim returns the Machine to delete, or nil if there is nothing to do or a reason not to.
func (g *group) victim(instance string, all []*machine) (*machine, error) {
	named := func(m *machine) bool { return m.id() == instance }
	i := slices.IndexFunc(g.machines, named)
	if i < 0 && slices.ContainsFunc(all, named) {
		return nil, fmt.Errorf("%w: Machine %q does not belong to %s", cloudprovider.ErrRefused, instance, g.id())
	}
	if needed, err := g.view().CheckDelete(instance); !needed {
		return nil, err
	}
	if staying := len(g.staying()); staying > g.replicas() {
		return nil, fmt.Errorf("%w: %s has %d Machines for %d replicas, so someone else is shrinking it",
			cloudprovider.ErrConflict, g.id(), staying, g.replicas())
	}
	if g.paused(g.machines[i].ObjectMeta) {
		return nil, fmt.Errorf("%w: Machine %q is paused", cloudprovider.ErrRefused, instance)
	}
	return g.machines[i], nil
}

func (g *group) staying() []*machine {
	return slices.DeleteFunc(slices.Clone(g.machines), func(m *machine) bool { return m.DeletionTimestamp != nil || g.paidFor(m) })
}

// clearOtherMarks removes marks left by a crash, which would tie with the victim's.
func (g *group) clearOtherMarks(ctx context.Context, victim *machine) error {
	for _, m := range g.staying() {
		if m != victim && g.marked(m) {
			if err := g.setMark(ctx, m, nil); err != nil {
				return err
			}
		}
	}
	return nil
}

func (g *group) setMark(ctx context.Context, m *machine, value *string) error {
	return g.provider.api.patch(ctx, kindMachine, m, change{Metadata: metadataChange{Annotations: map[string]*string{g.key(markKey): value}}})
}

// scale sets the replicas, adds any victim to the record, and drops the Machines that have gone from it.
func (g *group) scale(ctx context.Context, replicas int, victim *machine) error {
	var names []string
	for _, m := range g.machines {
		if m == victim || g.paidFor(m) {
			names = append(names, m.Name)
		}
	}
	var record *string
	if len(names) > 0 {
		record = new(strings.Join(names, ","))
	}
	return g.provider.api.patch(ctx, g.Kind, g, change{
		Metadata: metadataChange{ResourceVersion: g.ResourceVersion, Annotations: map[string]*string{recordKey: record}},
		Spec:     &specChange{Replicas: replicas},
	})
}

func (g *group) marked(m *machine) bool { return m.Annotations[g.key(markKey)] == ourMark }

func (g *group) recorded(m *machine) bool {
	return slices.Contains(strings.Split(g.Annotations[recordKey], ","), m.Name)
}

// paidFor tells whether the replicas have been lowered for the Machine. A person takes that back by removing its mark.
func (g *group) paidFor(m *machine) bool { return g.marked(m) && g.recorded(m) }

// passedOver returns the Machines that were paid for but that Cluster API has no reason left to remove.
// That happens when a remediated or missing Machine absorbs the decrement, or growth follows at once.
func (g *group) passedOver() []*machine {
	live := slices.DeleteFunc(slices.Clone(g.machines), func(m *machine) bool { return m.DeletionTimestamp != nil })
	inSets := 0
	for _, set := range g.sets {
		inSets += set.replicas()
	}
	if len(live) > g.replicas() || g.Kind == kindDeployment && inSets != g.replicas() || g.whyNotScale() != "" {
		return nil
	}
	return slices.DeleteFunc(live, func(m *machine) bool { return !g.paidFor(m) })
}

// finishDeletions deletes passed-over Machines outright. Cluster API replaces them if the replicas ask for that.
func (p *Provider) finishDeletions(ctx context.Context, groupID string) {
	if failed, found := p.finishFailed.Load(groupID); found && time.Since(failed.(time.Time)) < finishRetry {
		return
	}
	ctx, done := p.begin(ctx, groupID)
	defer done()
	err := p.withGroup(ctx, groupID, func(g *group, _ []*machine) error {
		machines, err := p.api.core(ctx, kindMachine, g.Namespace)
		for _, m := range g.passedOver() {
			if err == nil {
				err = machines.Delete(ctx, m.Name, metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &m.UID}})
			}
		}
		return err
	})
	if err != nil && !apierrors.IsNotFound(err) {
		p.finishFailed.Store(groupID, time.Now())
		p.config.Log.Warn("cannot finish a deletion that Cluster API passed over", "group", groupID, "error", err)
	}
}
