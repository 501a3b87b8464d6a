package inventory

import (
	"slices"
	"strings"

	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// lookalike returns a node that matches no instance and could be this one. A machine that the
// provider failed to create can be no node, unless one is named like it.
func (inv *Inventory) lookalike(listed *Instance, neverCreated bool) *Node {
	id := strings.ToLower(listed.ProviderID())
	var doubtful *Node
	for _, n := range inv.unmanaged.nodes {
		other := strings.ToLower(n.Wire.GetProviderId())
		found := max(compareIDs(id, other), compareIDs(id, strings.ToLower(n.Name)))
		if found == sameMachine || compareIDs(strings.ToLower(listed.ID), other) == sameMachine {
			return n
		}
		if _, controlPlane := n.Labels()["node-role.kubernetes.io/control-plane"]; controlPlane || neverCreated || doubtful != nil {
			continue
		}
		// Another ID is another machine if it is written in the same way, or if this group's IDs are known to match.
		if other == "" || ((found == sameNumber || scheme(other) != scheme(id)) && len(listed.Group.Nodes) == 0) {
			doubtful = n
		}
	}
	return doubtful
}

// resemblance is how much two IDs say about being one machine's.
type resemblance int

const (
	otherMachine resemblance = iota
	// sameNumber is for IDs that end in the same small number, where one does not say of which set.
	sameNumber
	sameMachine
)

// compareIDs goes by the last parts, which is where clouds put the machine's own name. A small number is a name
// only within its set: each Azure scale set has a SET/virtualMachines/0.
func compareIDs(a, b string) resemblance {
	const longestSmallNumber, partsWithSet = 6, 3
	x, y := idParts(a), idParts(b)
	if len(x) == 0 || len(y) == 0 || x[len(x)-1] != y[len(y)-1] {
		return otherMachine
	}
	switch last := x[len(x)-1]; {
	case len(last) > longestSmallNumber || strings.Trim(last, "0123456789") != "" || slices.Equal(x, y):
		return sameMachine
	case min(len(x), len(y)) < partsWithSet:
		return sameNumber
	case slices.Equal(x[len(x)-partsWithSet:], y[len(y)-partsWithSet:]):
		return sameMachine
	}
	return otherMachine
}

func idParts(id string) []string {
	return strings.FieldsFunc(strings.TrimPrefix(id, scheme(id)+"://"), func(r rune) bool { return r == '/' || r == ':' })
}

func scheme(id string) string {
	if name, _, found := strings.Cut(id, "://"); found {
		return name
	}
	return ""
}

// Dispute returns a reason if an unmanaged node could be the instance, or nil.
func (inv *Inventory) Dispute(listed *Instance) *plimsollv1.Reason {
	n := inv.lookalike(listed, false)
	if n == nil {
		return nil
	}
	return reason.InstanceMayBeNode.With("instance", listed.ProviderID(), "node", n.Name, "provider_id", n.Wire.GetProviderId())
}

// Doubts says what is not believed of a provider's list: a price, and the first few instances that are not deleted.
func (inv *Inventory) Doubts(g *Group) (reasons []*plimsollv1.Reason) {
	const named = 3
	if g.doubtedPrice != nil {
		reasons = append(reasons, g.doubtedPrice)
	}
	reasons = append(reasons, g.leftOut()...)
	for _, listed := range g.outside[:min(len(g.outside), named)] {
		reasons = append(reasons, reason.InstanceOutsideTarget.With("group", g.ID, "instance", listed.ID))
	}
	for _, listed := range g.disputed[:min(len(g.disputed), named)] {
		reasons = append(reasons, inv.Dispute(listed))
	}
	return reasons
}
