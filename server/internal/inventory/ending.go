package inventory

import (
	"cmp"
	"slices"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrule"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/stored"
)

func noticeTaint(node *plimsollv1.Node, configured []string) string {
	for _, taint := range node.GetTaints() {
		if key := taint.GetKey(); drainrule.AnnouncesTermination(key) || slices.Contains(configured, key) {
			return key
		}
	}
	return ""
}

// Lost reports whether the node is dead or about to be lost. Its pods go whether or not they have room.
func (n *Node) Lost() bool { return n.Dead || n.Ending }

// Noticed reports whether a taint or the provider says that the node will be lost, now or later.
func (n *Node) Noticed() bool {
	return n.NoticeTaint != "" || (n.Instance != nil && n.Instance.Noticed)
}

// NoticeDeadline returns when the provider says that the node will be lost, or zero.
func (n *Node) NoticeDeadline() time.Time {
	if n.Instance == nil || n.Instance.Wire.GetNotice().GetDeadlineTime() == nil {
		return time.Time{}
	}
	return n.Instance.Wire.GetNotice().GetDeadlineTime().AsTime()
}

func (n *Node) deleted() bool {
	return (!n.plain && n.Wire.GetDeleteTime() != nil) || (n.Instance != nil && n.Instance.Deleting)
}

// Ending reports whether a node has been found to be about to be lost. It is safe between a change and the next count.
func (inv *Inventory) Ending(name string) bool {
	since, ending := inv.endings[name]
	return ending && inv.now.Before(since.Add(2*inv.waits.Provision))
}

// EndingSince returns when a node was found to be about to be lost.
func (inv *Inventory) EndingSince(name string) time.Time { return inv.endings[name] }

// ending judges whether a node is about to be lost. A notice that leaves time for a new node does not count
// yet. Nor does an end that has long failed to come, or room for its pods would be paid for without limit.
func (inv *Inventory) ending(n *Node) bool {
	if n.NoticeTaint != "" && n.Group() != nil && n.Offering().Templates.StatesTaint(n.NoticeTaint) {
		// Every new node would have it too, and be replaced in its turn.
		n.NoticeTaint = ""
	}
	imminent := n.NoticeTaint != "" || (n.deleted() && n.Wire.GetDrain() == nil) ||
		(n.Noticed() && n.set.alarm.DueOrWake(n.NoticeDeadline().Add(-inv.WaitsOf(n).Provision)))
	if !imminent && len(inv.endings) == 0 {
		return false
	}
	since, known := inv.endings[n.Name]
	switch {
	case !imminent && (!known || n.Instance != nil):
		// A notice that has gone with its instance was not taken back.
		delete(inv.endings, n.Name)
		return false
	case !known:
		since = inv.now
		inv.endings[n.Name] = since
	}
	return !n.set.alarm.DueOrWake(since.Add(2 * inv.WaitsOf(n).Provision))
}

// blameEarlyNotice counts a node that is under notice before it has started as a failed boot, once. If its launch template
// has the taint, each node would otherwise be drained and ordered again at once, and no other group be tried.
func (inv *Inventory) blameEarlyNotice(g *Group, n *Node) {
	entry := g.timers.Awaited[n.Instance.ID]
	if entry.Blamed || inv.started[n.Name] || !inv.youngOrWake(n) {
		return
	}
	g.timers.Awaited[n.Instance.ID] = stored.Awaited{Since: cmp.Or(entry.Since, inv.now), Blamed: true}
	if inv.countFailedBoot(g) {
		inv.fail(g, "node "+n.Name+", like those before it, was about to be lost before it had started: "+n.DescribeNotice())
	}
}

// DescribeNotice says what shows that the node will be lost.
func (n *Node) DescribeNotice() string {
	switch {
	case n.NoticeTaint != "":
		return "it has the taint " + n.NoticeTaint
	case n.Instance == nil:
		return "its instance is gone"
	}
	return cmp.Or(n.Instance.Wire.GetNotice().GetMessage(), "its provider has given notice")
}
