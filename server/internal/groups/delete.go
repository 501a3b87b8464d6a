package groups

import (
	"context"
	"maps"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	"github.com/plimsoll-autoscaler/plimsoll/internal/wire"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// Clearance is what the cluster knows of an instance that may be deleted.
type Clearance struct {
	// Dead exempts the instance from its group's minimum.
	Dead bool
	// Node is nil if none is known.
	Node *plimsollv1.Node
}

// Delete removes one instance. It asks permit during the group's turn and only
// if the instance is still there: a repeat must succeed, or its caller would take the node back into use.
func (w *Writer) Delete(ctx context.Context, request *plimsollv1.DeleteNodeRequest, permit func(*plimsollv1.Instance) (Clearance, error)) (*plimsollv1.DeleteNodeResponse, error) {
	g, err := w.takeTurn(ctx, request.GetGroupId())
	if err != nil {
		return nil, err
	}
	defer g.endTurn()
	shown, instance, err := w.locate(ctx, g, request.GetInstanceId())
	if err != nil {
		return nil, err
	}
	response := &plimsollv1.DeleteNodeResponse{
		Result: plimsollv1.DeleteResult_DELETE_RESULT_ALREADY_GONE, TargetSize: shown.GetTargetSize(), Revision: shown.GetRevision(),
	}
	if gone(instance) {
		return response, nil
	}
	clearance, err := permit(instance)
	if err != nil {
		return nil, err
	}
	if err := checkDelete(shown, clearance.Dead || instance.GetFailure() != nil); err != nil {
		return nil, err
	}
	s := step{from: shown.GetTargetSize(), to: max(shown.GetTargetSize()-1, 0), instance: instance.GetId()}
	response.Result, response.TargetSize = plimsollv1.DeleteResult_DELETE_RESULT_DELETED, s.to
	if request.GetExecution() == plimsollv1.Execution_EXECUTION_DRY_RUN {
		return response, nil
	}
	if node := clearance.Node; node != nil {
		ctx = cloudprovider.WithNode(ctx, cloudprovider.Node{Name: node.GetName(), Labels: maps.Clone(node.GetLabels())})
	}
	if response.Revision, err = w.write(ctx, g, s); err != nil {
		return nil, err
	}
	return response, nil
}

// locate returns the group and its instance of that name. Only a new read that is whole can show an instance absent.
func (w *Writer) locate(ctx context.Context, g *group, name string) (*plimsollv1.NodeGroup, *plimsollv1.Instance, error) {
	shown, err := w.readable(g)
	if instance := findInstance(shown, name); err != nil || instance != nil {
		return shown, instance, err
	}
	if err := w.readAnew(ctx, g.reader); err != nil {
		return nil, nil, err
	}
	shown, err = w.readable(g)
	if instance := findInstance(shown, name); err != nil || instance != nil {
		return shown, instance, err
	}
	for _, other := range w.View().Groups {
		if other.GetId() != g.id && findInstance(other, name) != nil {
			return nil, nil, wire.Errorf(wire.WrongGroup, "instance_id: %q belongs to group %q, not %q", name, other.GetId(), g.id)
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if _, departed := g.departed[name]; !departed && g.mayLackInstances() {
		return nil, nil, wire.Errorf(wire.Conflict, "instance_id: group %q does not list %q, but its list may lack machines; try again later", g.id, name)
	}
	return shown, nil, nil
}

func checkDelete(g *plimsollv1.NodeGroup, dead bool) error {
	switch {
	case g.GetHold() != nil:
		return holdError(g)
	case !dead && g.GetTargetSize() <= g.GetMinSize():
		return wire.Errorf(wire.BelowMinimum, "instance_id: deleting it would take group %q below its minimum of %d", g.GetId(), g.GetMinSize())
	}
	return nil
}
