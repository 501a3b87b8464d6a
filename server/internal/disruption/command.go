package disruption

import (
	"slices"
	"strings"
	"time"

	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/inventory"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/placement"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/stored"
)

// cause is a reason for nodes to go.
type cause struct {
	// name is stored with the commands.
	name string
	// propose is called as each pass begins, with the cause's commands, and returns those that it has now.
	// It is nil for the causes whose commands the search finds.
	propose func(d *Disrupter, standing []*command) []*command
	// find adds the group's nodes to which the cause applies. It is called only when the group has changed.
	find func(s *survey)
	// rotates is set if the nodes that it finds are replaced in turn, as rotation.go describes.
	rotates bool
	// worthwhile is set for a rotation that can be done without, and picks the nodes to try it on.
	// Those go one at a time, only for new nodes, and never below a minimum.
	worthwhile func(d *Disrupter, n *inventory.Node) bool
	// transient is set if each pass proposes the commands afresh, so that none is stored.
	transient bool
	// forSaving is set if money is the only gain. Such a command waits for unneededAfter.
	forSaving bool
	// replace chooses new nodes for the pods that do not fit on the lineups, or returns nil. It changes nothing.
	// With no such function, a command is off when its pods do not fit.
	replace func(p *Pass, nodes []*model.Node, lineups ...*model.Lineup) *replacement
	// reason says why the nodes go, and orderReason why a group grows for them.
	reason      func(c *command) *plimsollv1.Reason
	orderReason func(c *command, g *inventory.Group, nodes int) *plimsollv1.Reason
}

// growsFirst reports whether a group at its minimum gets another node, so that the cause's can go.
func (c *cause) growsFirst() bool { return c.rotates && c.worthwhile == nil }

// command is nodes that are meant to go together, or one instance that has no node.
type command struct {
	stored.Command
	instance *inventory.Instance
	// finding is what the command is for, if its cause finds nodes.
	finding *finding
	// targets has an entry for each of the nodes, from the first pass on.
	targets []target
	// moved is where the latest pass has found room for their pods, if it has looked.
	moved []*placement.Batch
}

// target is a node of a command, as a pass found and listed it. There may be thousands,
// so later passes go by the target alone until the node's group is counted again.
type target struct {
	stamp inventory.Stamp
	id    int32
	// lost is set if the node is dead or about to be lost.
	lost bool
	// vetted is set once neither the node nor its group has been found to block the removal.
	vetted bool
	group  *inventory.Group
	// waiting is the node's entry in the plan until it is drained, as written for that due time, version and instance.
	waiting  *plimsollv1.Removal
	due      time.Time
	version  uint64
	instance *inventory.Instance
	node     *inventory.Node
}

func newCommand(cause string, since time.Time, nodes ...*model.Node) *command {
	c := &command{Command: stored.Command{Cause: cause, Phase: stored.Proposed, Since: since}}
	for _, node := range nodes {
		c.Nodes = append(c.Nodes, stored.NodeRef{Name: node.Name, UID: node.Wire.GetUid()})
	}
	return c
}

// ordered reports whether the command has come as far as counting on new nodes.
func (c *command) ordered() bool { return c.Phase == stored.Ordering || c.Phase == stored.Ordered }

func (c *command) has(name string) bool {
	return slices.ContainsFunc(c.Nodes, func(ref stored.NodeRef) bool { return ref.Name == name })
}

func (c *command) names() string {
	names := make([]string, len(c.Nodes))
	for i, ref := range c.Nodes {
		names[i] = ref.Name
	}
	return strings.Join(names, ", ")
}

func (c *command) modelNodes() []*model.Node {
	nodes := make([]*model.Node, len(c.targets))
	for i := range nodes {
		nodes[i] = c.targets[i].node.Node
	}
	return nodes
}

// gain is what the removal of one of its nodes saves, or somewhat less.
func (c *command) gain(t *target) float64 {
	if c.Cause == stored.CauseCheaper {
		return c.Saving / float64(len(c.targets)*(1+c.TopUps))
	}
	return t.node.Offering().Cost
}

// reword follows a change to what the reason says.
func (c *command) reword() {
	for i := range c.targets {
		c.targets[i].waiting = nil
	}
}

func (c *command) setPods(evictions int, finishing string) {
	if c.Evictions != evictions || c.Finishing != finishing {
		c.Evictions, c.Finishing = evictions, finishing
		c.reword()
	}
}

// drop takes one node out of a command.
func (d *Disrupter) drop(c *command, i int) {
	c.Nodes = slices.Delete(c.Nodes, i, i+1)
	c.targets = slices.Delete(c.targets, i, i+1)
	c.reword()
	if c.ordered() {
		d.Revision++
	}
}

func (d *Disrupter) setPhase(c *command, phase stored.Phase) {
	if c.Phase != phase {
		c.Phase = phase
		d.Revision++
	}
}

// follow brings a target up to date, and reports whether it is still a node of a group that a command can take.
func (t *target) follow(inv *inventory.Inventory, ref stored.NodeRef) bool {
	if t.stamp.Current() {
		return true
	}
	n := inv.NodeNamed(ref.Name)
	if n == nil || n.Instance == nil || n.State >= inventory.Draining || (n.State != inventory.Ready && !n.Lost()) {
		return false
	}
	if n.Seen != t.version || n.Instance != t.instance {
		if ref.UID != "" && ref.UID != n.Wire.GetUid() {
			return false
		}
		t.waiting = nil
	}
	*t = target{
		stamp: n.Stamp(), id: n.ID, lost: n.Lost(), group: n.Group(),
		waiting: t.waiting, due: t.due, version: n.Seen, instance: n.Instance, node: n,
	}
	return true
}
