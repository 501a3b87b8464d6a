package model

import "slices"

// CountsDrainingHosts reports whether the class has a hard spread by hostname to which a tainted node is still a host.
// Emptying a node then lowers the spread's minimum to zero until the Node is deleted.
func (c *Class) CountsDrainingHosts() bool {
	return slices.ContainsFunc(c.spreads, func(rule spreadRule) bool { return rule.key.hostname && rule.spread.refusals&refusedTaint == 0 })
}

// HasSpreads reports whether the class has a hard spread.
func (c *Class) HasSpreads() bool { return len(c.spreads) > 0 }

// HeldByTaintedHost reports whether such a spread keeps the pod off the node, and counts a host whose taints keep all its pods away.
func (m *Model) HeldByTaintedHost(pod *Pod, node *Node) bool {
	rule := pod.Class.skewedBy(node)
	return rule != nil && rule.key.hostname && slices.ContainsFunc(m.Nodes(), func(host *Node) bool {
		return !host.Fenced && m.verdict(pod.Class.Need.placement, host.look)&refusedTaint != 0 && m.eligible(rule.spread, host) && rule.at(host) == 0
	})
}

// Excuse makes a fenced node no host to any spread, as it will be once it is deleted.
func (m *Model) Excuse(node *Node) { m.setSpreadFlag(node, &node.excused, true) }

// Overlook says whether a node is part of no domain of any spread, as it is before it registers and once it is deleted.
func (m *Model) Overlook(node *Node, overlooked bool) {
	m.setSpreadFlag(node, &node.overlooked, overlooked)
}

func (m *Model) setSpreadFlag(node *Node, flag *bool, value bool) {
	if *flag == value || !node.joined {
		return
	}
	set := func(value bool) {
		m.leave(node)
		*flag = value
		m.join(node)
	}
	set(value)
	m.onRollback(func() { set(!value) })
}

// Absent returns how many of the class's pods are not at work or are unscheduled, and how many there are.
func (c *Class) Absent() (absent, all int) {
	for _, pod := range c.pods {
		if pod.unscheduled || !pod.Ready() {
			absent++
		}
	}
	return absent, len(c.pods)
}

// Excused reports whether the what-if has excused the node.
func (n *Node) Excused() bool { return n.excused }
