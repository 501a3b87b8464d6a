package model

// Mark is a point in the undo log. The zero Mark is the real cluster.
type Mark int32

type operation uint8

const (
	placed operation = iota
	unscheduled
	added
	fenced
	// other is undone by a function.
	other
)

type entry struct {
	operation operation
	// touched is the node's, from before the entry.
	touched Mark
	node    *Node
	pod     *Pod
	undo    func()
}

// Mark returns the point to which Rollback can return.
func (m *Model) Mark() Mark { return Mark(len(m.log)) }

// Rollback undoes all that was done since the mark.
func (m *Model) Rollback(mark Mark) {
	for i := len(m.log) - 1; i >= int(mark); i-- {
		e := &m.log[i]
		if e.node != nil {
			e.node.touched = e.touched
		}
		switch e.operation {
		case placed:
			last := len(e.node.Simulated) - 1
			entry := e.node.Simulated[last]
			e.node.Simulated[last] = SimulatedPod{}
			e.node.Simulated = e.node.Simulated[:last]
			m.occupy(e.node, entry.Pod, -entry.Count)
		case unscheduled:
			e.pod.unscheduled = false
			m.occupy(e.node, e.pod, 1)
		case added:
			m.leave(e.node)
			m.added--
		case fenced:
			m.setFence(e.node, false)
		case other:
			e.undo()
		}
	}
	clear(m.log[mark:])
	m.log = m.log[:mark]
}

func (m *Model) record(op operation, node *Node, pod *Pod) {
	m.meter.Spend(10)
	m.log = append(grown(m.log), entry{operation: op, touched: node.touched, node: node, pod: pod})
	node.touched = m.Mark()
}

func (m *Model) onRollback(undo func()) {
	if undo != nil {
		m.log = append(m.log, entry{operation: other, undo: undo})
	}
}

// occupy is the one place where a pod takes or gives back room, for real or in a what-if.
func (m *Model) occupy(node *Node, pod *Pod, change int) {
	node.Free.Add(pod.Need.Requests, int64(-change))
	if node.joined {
		m.count(node, pod, change)
	}
	c := pod.Class
	if c.hasVolumes {
		m.volumes.CountUser(c.Object, pod.identity().GetVolumeClaims(), change)
	}
	if c.hasVolumes || len(c.ports) > 0 {
		if change > 0 {
			node.holders = append(node.holders, pod)
		} else {
			node.holders = without(node.holders, pod)
		}
	}
}

// Place puts a pod on a node, whether or not it fits. The count is above one only for a Plain class.
func (m *Model) Place(pod *Pod, node *Node, count int) {
	if pod.Class.hasVolumes {
		m.onRollback(m.volumes.Take(m.resolve(pod).volumes, m.site(node)))
	}
	if pod.Class.hasDevices {
		m.onRollback(m.devices.Take(m.resolve(pod).devices, node.Devices, node.object))
	}
	m.Assume(pod, node, count)
}

// Assume is Place without binding volumes or allocating devices, as the scheduler counts a nominated pod.
func (m *Model) Assume(pod *Pod, node *Node, count int) {
	node.Simulated = append(node.Simulated, SimulatedPod{pod, count})
	m.occupy(node, pod, count)
	m.record(placed, node, nil)
}

// Unschedule takes a real pod off its node, and frees the claims that only it has reserved.
func (m *Model) Unschedule(pod *Pod) {
	if pod.unscheduled {
		return
	}
	m.release(pod)
	m.freed++
	pod.unscheduled = true
	m.occupy(pod.Node, pod, -1)
	m.record(unscheduled, pod.Node, pod)
}

// UnscheduleSimulated takes the simulated pods off a node and returns them.
func (m *Model) UnscheduleSimulated(node *Node) []SimulatedPod {
	simulated := node.Simulated
	if len(simulated) == 0 {
		return nil
	}
	m.freed++
	node.Simulated = nil
	for _, entry := range simulated {
		m.release(entry.Pod)
		m.occupy(node, entry.Pod, -entry.Count)
	}
	m.onRollback(func() {
		node.Simulated = simulated
		for _, entry := range simulated {
			m.occupy(node, entry.Pod, entry.Count)
		}
	})
	return simulated
}

func (m *Model) release(pod *Pod) {
	if pod.Class.hasDevices {
		m.onRollback(m.resolve(pod).devices.Release())
	}
}

// Reserve takes room on a node for pods that are known only by their sum.
func (m *Model) Reserve(node *Node, requests []Request) {
	node.Free.Add(requests, -1)
	m.onRollback(func() { node.Free.Add(requests, 1) })
}

// Fence treats a node as tainted for a drain. It stays a domain for the spread constraints that ignore taints.
func (m *Model) Fence(node *Node) {
	if !node.Fenced {
		m.setFence(node, true)
		m.record(fenced, node, nil)
	}
}

func (m *Model) setFence(node *Node, on bool) {
	if node.joined && m.honoursTaints() {
		m.leave(node)
		defer m.join(node)
	}
	node.Fenced = on
}

// Hide treats a real node, and the pods on it, as gone.
func (m *Model) Hide(node *Node) {
	m.Fence(node)
	m.leave(node)
	m.onRollback(func() { m.join(node) })
}
