package inventory

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrule"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/stored"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/timing"
)

// State is where a node stands.
type State uint8

const (
	Ready State = iota
	Starting
	Unready
	// Interrupted is a node that its cloud is about to take, and that is not being drained yet.
	Interrupted
	Draining
	// Leaving is a node that someone else is deleting.
	Leaving
)

// Node is the state of a registered node. It repeats what each count asks of the node's message:
// in a large cluster, every look at one is a cache miss.
type Node struct {
	*model.Node
	// Instance is nil for an unmanaged node.
	Instance *Instance
	State    State
	// Dead is set on a node that has been unready for too long.
	Dead bool
	// Ending is set on a node that is about to be lost, by a notice or by someone else's deletion.
	Ending bool
	// NoticeTaint is the key of its termination taint, if it has one.
	NoticeTaint string
	// Requested is set if an annotation asks for its replacement.
	Requested bool
	// Contested is set if several nodes claim to be its instance.
	Contested bool
	// Held is set while the controller keeps pods off it. It is starting then, even if it was seen fully up just before.
	Held bool
	// Pinned is set if an annotation keeps the node.
	Pinned bool
	// Lacks says what a node that is not fully up is waiting for.
	Lacks   string
	Zone    string
	Created time.Time
	// Seen is the model's version of the node, as last read. It is zero once the node has left the inventory.
	Seen uint64

	set        *nodeSet
	id         int32
	providerID string
	// plain is set if the node is Ready, and neither drained nor deleted.
	plain bool
	// unlabelled is for the nodes of a catalogue.
	unlabelled missingLabels
}

func (n *Node) read(interruptionTaints []string) {
	message := n.Wire
	n.NoticeTaint = noticeTaint(message, interruptionTaints)
	n.Requested = message.GetAnnotations()[drainrule.Replace] == "true"
	n.Held = slices.ContainsFunc(message.GetTaints(), func(taint *plimsollv1.Taint) bool { return taint.GetKey() == drainrule.HeldTaint })
	n.Seen = n.Version
	n.providerID = message.GetProviderId()
	n.Created = message.GetCreateTime().AsTime()
	n.Zone = message.GetLabels()[corev1.LabelTopologyZone]
	n.Pinned = drainrule.NodeBlocker(message.GetAnnotations()) != nil
	n.plain = message.GetReady() && message.GetDrain() == nil && message.GetDeleteTime() == nil
}

// retire takes the node out of the inventory, in a way that those who still hold it can see.
func (n *Node) retire() {
	n.set.stale = true
	n.set, n.Seen = nil, 0
}

func compareNodes(a, b *Node) int { return model.ByName(a.Node, b.Node) }

// Group is nil for an unmanaged node.
func (n *Node) Group() *Group { return n.set.group }

// UnreadySince returns since when a node that is not Ready has been so.
func (n *Node) UnreadySince() time.Time {
	if changed := n.Wire.GetReadyChangeTime().AsTime(); changed.After(n.Created) {
		return changed
	}
	return n.Created
}

// WaitsOf returns the waits of a node's group, or the cluster's.
func (inv *Inventory) WaitsOf(n *Node) *timing.Waits {
	if g := n.Group(); g != nil {
		return &g.Waits
	}
	return &inv.waits
}

// youngOrWake reports whether the node may still be starting, and if so has its group counted again when that ends.
func (inv *Inventory) youngOrWake(n *Node) bool {
	return !n.set.alarm.DueOrWake(n.Created.Add(inv.WaitsOf(n).Provision))
}

func (inv *Inventory) classifyAll(set *nodeSet) {
	set.outgoing, set.unready = nil, 0
	for _, n := range set.nodes {
		inv.classify(n)
		inv.Unusable[n.id] = n.State != Ready
		if n.State >= Interrupted {
			set.outgoing = append(set.outgoing, n)
		}
		if n.State == Unready || ((n.State == Interrupted || n.State == Draining) && !n.Wire.GetReady()) {
			set.unready++
		}
	}
}

func (inv *Inventory) classify(n *Node) {
	n.State, n.Lacks, n.Dead = Ready, "", false
	n.Ending = inv.ending(n)
	newcomer := inv.youngOrWake(n) && (n.Held || !inv.started[n.Name])
	if g := n.Group(); g != nil {
		if _, awaited := g.timers.Awaited[n.Instance.ID]; newcomer || (awaited && !inv.started[n.Name]) {
			var until time.Time
			if n.Lacks, until = n.Offering().Templates.Missing(n.Node, inv.now); n.Lacks == "" {
				n.Lacks, until = n.awaitedLabel(inv.now)
			}
			n.set.alarm.WakeAt(until)
		}
		if n.plain && n.Lacks == "" && !n.Instance.Deleting && !n.Ending {
			return
		}
	}
	if !n.Wire.GetReady() {
		n.State, n.Lacks = Unready, "it is not Ready"
		n.Dead = !newcomer && n.set.alarm.DueOrWake(n.UnreadySince().Add(inv.WaitsOf(n).Unready))
	}
	switch {
	case n.Wire.GetDrain() != nil:
		n.State = Draining
	case n.deleted():
		n.State = Leaving
	case n.Ending:
		n.State = Interrupted
	case newcomer && n.Lacks != "" && !inv.lostContact(n):
		n.State = Starting
	}
}

// lostContact reports whether a node's kubelet has been silent for longer than a reboot takes.
func (inv *Inventory) lostContact(n *Node) bool {
	unreachable := func(taint *plimsollv1.Taint) bool { return taint.GetKey() == corev1.TaintNodeUnreachable }
	return !n.Wire.GetReady() && slices.ContainsFunc(n.Wire.GetTaints(), unreachable) && n.set.alarm.DueOrWake(n.UnreadySince().Add(inv.WaitsOf(n).Settle))
}

func (inv *Inventory) countNodes(g *Group) {
	for _, n := range g.Nodes {
		g.States[n.State]++
		if n.Instance.Deleting {
			continue
		}
		if n.Dead || (n.Ending && n.State != Leaving) {
			g.Dead++
		}
		if n.State == Ready || n.State == Starting || (n.State == Unready && !n.Dead) {
			g.Spare++
		}
		if n.Ending && n.Noticed() {
			inv.blameEarlyNotice(g, n)
		}
		inv.timeStart(g, n)
	}
	g.Spare = min(g.Spare, g.Target()) - g.Minimum()
}

// timeStart follows a node until it has started, or has failed to.
func (inv *Inventory) timeStart(g *Group, n *Node) {
	id := n.Instance.ID
	switch entry, awaited := g.timers.Awaited[id]; {
	case n.State == Starting:
		if !awaited {
			g.timers.Awaited[id] = stored.Awaited{Since: inv.now, Untimed: true}
		}
	case n.Lacks == "":
		if inv.youngOrWake(n) {
			inv.started[n.Name] = true
		}
		if label := n.contradiction(awaited); label != "" {
			inv.blame(n.Instance, "node "+n.Name+" does not have the stated value of the label "+label)
		} else if awaited && !entry.Untimed && !entry.Blamed {
			inv.delivered(n.Offering(), entry.Since)
		}
		delete(g.timers.Awaited, id)
	case awaited && n.State < Interrupted && inv.lostContact(n):
		inv.blame(n.Instance, "node "+n.Name+" became unreachable while it was starting")
	case awaited && n.State < Interrupted:
		inv.blame(n.Instance, "node "+n.Name+" did not start within "+g.Waits.Provision.String()+": "+n.Lacks)
	}
}
