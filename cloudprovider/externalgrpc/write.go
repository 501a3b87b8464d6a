package externalgrpc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	"github.com/plimsoll-autoscaler/plimsoll/internal/provider/protocol"
	"github.com/plimsoll-autoscaler/plimsoll/internal/wire"
)

// Resize implements cloudprovider.Provider.
func (p *Provider) Resize(ctx context.Context, groupID string, from, to int) error {
	return p.withGroup(ctx, groupID, func(g *group, current cloudprovider.NodeGroup) error {
		if needed, err := current.CheckResize(from, to); !needed {
			return err
		}
		if err := g.checkLedger(from, to, ""); err != nil {
			return err
		}
		method := "NodeGroupIncreaseSize"
		if to < from {
			method = "NodeGroupDecreaseTargetSize"
		}
		return p.write(ctx, method, &protocol.DeltaRequest{Id: groupID, Delta: wire.Int32(to - from)}, func(failure error) error {
			return g.resizeOutcome(ctx, failure, from, to)
		})
	})
}

// Delete implements cloudprovider.Provider.
func (p *Provider) Delete(ctx context.Context, groupID, instance string) error {
	return p.withGroup(ctx, groupID, func(g *group, current cloudprovider.NodeGroup) error {
		node, before := nodeOf(ctx, instance), current.TargetSize
		if indexOf(current.Instances, instance) < 0 {
			return g.confirmAbsence(ctx, node)
		}
		if needed, err := current.CheckDelete(instance); !needed {
			return err
		}
		if err := g.checkLedger(before, before-1, instance); err != nil {
			return err
		}
		g.mu.Lock()
		counted := g.ledger.target
		g.mu.Unlock()
		return p.write(ctx, "NodeGroupDeleteNodes", &protocol.DeleteNodesRequest{Id: groupID, Nodes: []*protocol.Node{node}}, func(failure error) error {
			if failure != nil {
				return g.failedDeletionOutcome(ctx, failure, instance, before)
			}
			g.recordDeletion(ctx, instance, counted)
			return nil
		})
	})
}

// withGroup runs a write alone, on a group that has just been refreshed and read.
func (p *Provider) withGroup(ctx context.Context, id string, write func(*group, cloudprovider.NodeGroup) error) error {
	listed, err := p.list(ctx, 0)
	if err != nil {
		return cloudprovider.Unwritten(err)
	}
	i := slices.IndexFunc(listed, func(g *protocol.NodeGroup) bool { return g.GetId() == id })
	if i < 0 {
		return fmt.Errorf("%w: no group %q", cloudprovider.ErrNotFound, id)
	}
	g := p.group(id)
	g.writing.Lock()
	defer g.writing.Unlock()
	current, err := g.read(ctx)
	if err != nil {
		return cloudprovider.Unwritten(err)
	}
	return write(g, withBounds(current, listed[i]))
}

// checkLedger refuses a write that earlier ones make unsafe.
func (g *group) checkLedger(from, to int, instance string) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	now := time.Now()
	if instance == "" && to < from && g.ledger.mayLackInstances(now) {
		return fmt.Errorf("%w: group %q may have machines that the server does not list yet; try again when it has not grown for %s",
			cloudprovider.ErrRefused, g.id, g.ledger.lag)
	}
	return g.ledger.checkUnanswered(instance, now)
}

// confirmAbsence returns nil if an instance that one list lacks is gone.
func (g *group) confirmAbsence(ctx context.Context, node *protocol.Node) error {
	// An error is how many servers say "no group".
	var reply protocol.GroupForNodeResponse
	_ = g.provider.ask(ctx, "NodeGroupForNode", &protocol.GroupForNodeRequest{Node: node}, &reply)
	if owner := reply.GetGroup().GetId(); owner != "" && owner != g.id {
		return fmt.Errorf("%w: instance %q belongs to group %q", cloudprovider.ErrRefused, node.GetProviderId(), owner)
	}
	s, err := g.reread(ctx)
	if err != nil {
		return cloudprovider.Unwritten(err)
	}
	if indexOf(s.instances, node.GetProviderId()) >= 0 || s.live() < s.target {
		return fmt.Errorf("%w: group %q did not list instance %q, but its list may not have been whole", cloudprovider.ErrConflict, g.id, node.GetProviderId())
	}
	return nil
}

// resizeOutcome reads the group back unless an order succeeded. Some servers accept a decrease and do nothing.
func (g *group) resizeOutcome(ctx context.Context, failure error, from, to int) error {
	if failure == nil && to > from {
		return nil
	}
	if !answered(failure) {
		g.await(unansweredWrite{from: from, to: to})
	}
	switch s, err := g.reread(ctx); {
	case err == nil && s.target == to:
		return nil
	case err != nil || !answered(failure):
		return unknown(cmp.Or(failure, err))
	case failure == nil:
		return fmt.Errorf("%w: the server accepted a target of %d for group %q, and reads %d", cloudprovider.ErrRefused, to, g.id, s.target)
	case from < s.target && s.target < to:
		return fmt.Errorf("%w, %d of %d: %s", cloudprovider.ErrPartial, s.target-from, to-from, status.Convert(failure).Message())
	case s.target > max(from, to):
		return unknown(failure)
	}
	return refusal(failure)
}

// recordDeletion reads the target back, as some servers count a machine until it has gone. Before is the server's own figure.
func (g *group) recordDeletion(ctx context.Context, instance string, before int) {
	g.mu.Lock()
	g.ledger.deleted[instance] = false
	g.mu.Unlock()
	if _, err := g.provider.list(ctx, 0); err != nil {
		return
	}
	if after, err := g.readTarget(ctx); err == nil && after >= before {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.ledger.deleted[instance] = true
	}
}

// failedDeletionOutcome reads the group to learn what a failed deletion did.
func (g *group) failedDeletionOutcome(ctx context.Context, failure error, instance string, before int) error {
	g.await(unansweredWrite{from: before, to: before - 1, instance: instance})
	s, err := g.reread(ctx)
	at := indexOf(s.instances, instance)
	gone := err == nil && (at < 0 || s.instances[at].State == cloudprovider.InstanceDeleting)
	if gone || answered(failure) {
		g.mu.Lock()
		g.ledger.unanswered = unansweredWrite{}
		g.mu.Unlock()
	}
	switch {
	case gone:
		return nil
	// After an error of no particular kind, the machine may be going down all the same.
	case err != nil || s.target != before || errors.Is(wire.DecodeError(failure), cloudprovider.ErrOutcomeUnknown):
		return unknown(failure)
	}
	return refusal(failure)
}

// await blocks further writes until this one shows, or has had its time.
func (g *group) await(write unansweredWrite) {
	g.mu.Lock()
	defer g.mu.Unlock()
	write.until = time.Now().Add(g.ledger.lag)
	g.ledger.unanswered = write
}

func unknown(failure error) error {
	return fmt.Errorf("%w: %s", cloudprovider.ErrOutcomeUnknown, status.Convert(failure).Message())
}

// answered tells whether the server finished with the call, as far as the code shows.
func answered(failure error) bool {
	code := status.Code(failure)
	return code != codes.DeadlineExceeded && code != codes.Canceled && code != codes.Unavailable
}

// refusal classifies a failed write that changed nothing, in a group that is known to exist.
func refusal(failure error) error {
	err := wire.DecodeError(failure)
	if errors.Is(err, cloudprovider.ErrOutcomeUnknown) || errors.Is(err, cloudprovider.ErrNotFound) {
		return fmt.Errorf("%w: %s", cloudprovider.ErrRefused, status.Convert(failure).Message())
	}
	return err
}

// nodeOf names an instance without a Node as Cluster Autoscaler does, which servers must accept.
func nodeOf(ctx context.Context, instance string) *protocol.Node {
	if node, known := cloudprovider.NodeFrom(ctx); known {
		return &protocol.Node{ProviderId: instance, Name: node.Name, Labels: node.Labels}
	}
	return &protocol.Node{
		ProviderId: instance, Name: instance, Annotations: map[string]string{"k8s.io/cluster-autoscaler/fake-node-reason": "unregistered"},
	}
}
