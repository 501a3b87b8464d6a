package execute

import (
	"cmp"
	"context"
	"errors"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
)

// deleteInstance deletes an instance that never became a node, unless one has registered meanwhile.
func (e *Executor) deleteInstance(ctx, wanted context.Context, j *job) ending {
	if e.deletions.Acquire(wanted, 1) != nil {
		return again
	}
	defer e.deletions.Release(1)
	token, err := e.awaitPlan(wanted)
	if err != nil {
		return again
	}
	node, err := e.nodeOfInstance(ctx, j.task)
	switch {
	case err != nil || wanted.Err() != nil:
		return e.conclude(wanted, j, errors.Join(err, wanted.Err()))
	case node != "":
		e.report(j, vetoed, reason.InstanceHasNode.With("node", node))
		return onNewPlan
	case e.DryRun:
		return e.conclude(wanted, j, nil)
	}
	if err = e.callDelete(ctx, j, token); err == nil {
		return final
	}
	why := reason.DeletionUnconfirmed
	if refused(err) {
		why = reason.DeletionRefused
	}
	e.report(j, failed, why.With("error", words(err)))
	return again
}

// nodeIdentity is what may tell a Node's machine.
type nodeIdentity struct{ name, providerID string }

// nodeOfInstance looks live for a node that may be the instance. Jobs that ask at once share one list.
func (e *Executor) nodeOfInstance(ctx context.Context, t task) (string, error) {
	listed, err, _ := e.nodeLists.Do("", func() (any, error) {
		var nodes []nodeIdentity
		err := eachNode(ctx, e.Cluster, func(node *corev1.Node) {
			nodes = append(nodes, nodeIdentity{node.Name, normalID(node.Spec.ProviderID)})
		})
		return nodes, err
	})
	if err != nil {
		return "", err
	}
	group, instance, providerID := normalID(t.group), normalID(t.instance), normalID(cmp.Or(t.providerID, t.instance))
	for _, node := range listed.([]nodeIdentity) {
		if node.name == instance || node.mayBe(group, providerID) {
			return node.name, nil
		}
	}
	return "", nil
}

func normalID(id string) string { return strings.TrimRight(strings.ToLower(id), "/") }

// mayBe reports whether the node may be the group's machine of that provider ID, which may be a bare name or number.
func (n nodeIdentity) mayBe(group, id string) bool {
	const longestOrdinal = 6
	name := path.Base(id)
	switch {
	case id == n.providerID || name == n.name:
		return true
	case name != path.Base(n.providerID):
		return false
	case len(name) > longestOrdinal || strings.Trim(name, "0123456789") != "":
		return true
	}
	// A small number may be a place in a set of machines, as on Azure, where each set counts from 0.
	scheme, rest, _ := strings.Cut(n.providerID, "://")
	if strings.HasPrefix(id, scheme+"://") {
		return false
	}
	parts := strings.Split(rest, "/")
	tooShortToNameASet := len(parts) <= 2
	return tooShortToNameASet || slices.Contains(parts, path.Base(group))
}
