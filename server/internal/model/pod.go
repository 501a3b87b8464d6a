package model

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/cespare/xxhash/v2"

	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// Pod is a real pod, or one that a what-if expects to be created.
type Pod struct {
	// Wire is nil for a pod that does not exist yet.
	Wire      *plimsollv1.Pod
	Class     *Class
	Need      *Need
	Node      *Node
	Workload  *Workload
	claims    *podClaims
	collision *Pod
	// classSlot and nodeSlot are the pod's places in its class's list, and in its node's or the unbound list.
	classSlot, nodeSlot int32

	// These repeat what is asked of every pod in every pass, as a look at the message costs a cache miss.
	// Digest is the key's, and Created is in Unix seconds.
	Key                           string
	Digest                        uint64
	Created                       int64
	Ownership                     plimsollv1.Ownership
	Health                        plimsollv1.PodHealth
	Terminating, Nominated, bound bool

	// likePrevious is set on a new pod whose class and workload are those of the one before it.
	likePrevious bool
	// unscheduled is set while a what-if has taken the pod off its node.
	unscheduled bool
}

// Daemon reports whether the pod comes and goes with its node.
func (p *Pod) Daemon() bool {
	return p.Ownership == plimsollv1.Ownership_OWNERSHIP_DAEMON_SET || p.Ownership == plimsollv1.Ownership_OWNERSHIP_MIRROR || p.Class.Marks.Daemon()
}

// Ready reports whether the pod is at work on a node, as far as is known.
func (p *Pod) Ready() bool {
	return p.bound && !p.Terminating && p.Health == plimsollv1.PodHealth_POD_HEALTH_UNSPECIFIED
}

// ByKey orders real pods.
func ByKey(a, b *Pod) int { return strings.Compare(a.Key, b.Key) }

// podsPerWorker is how many pods it pays to hand to another core.
const podsPerWorker = 2048

func (m *Model) setPods(wires []*plimsollv1.Pod) error {
	if m.pods.byDigest == nil && len(wires) > 0 {
		m.pods.byDigest = make(map[uint64]*Pod, len(wires))
	}
	// Reading the messages and finding their nodes is mostly waiting for memory, and changes nothing of the model's.
	pods := make([]*Pod, len(wires))
	var readers sync.WaitGroup
	for from := podsPerWorker; from < len(wires); from += podsPerWorker {
		readers.Go(func() { m.readPods(wires[from:min(from+podsPerWorker, len(wires))], pods[from:]) })
	}
	m.readPods(wires[:min(podsPerWorker, len(wires))], pods)
	readers.Wait()
	for i, pod := range pods {
		if pod.likePrevious {
			pod.Class, pod.Need, pod.Workload = pods[i-1].Class, pods[i-1].Need, pods[i-1].Workload
		} else if err := m.classify(pod); err != nil {
			return fmt.Errorf("pods[%d].%w", i, err)
		}
		m.replacePod(pod)
	}
	return nil
}

func (m *Model) readPods(wires []*plimsollv1.Pod, pods []*Pod) {
	var previous *plimsollv1.Pod
	for i, wire := range wires {
		if pods[i] = readPod(wire); pods[i].bound {
			pods[i].Node = m.Node(wire.GetNodeName())
		}
		// Pods tend to come in runs of one class and one workload.
		pods[i].likePrevious = i > 0 && wire.GetKey() != "" && len(wire.GetOwnLabels())+len(previous.GetOwnLabels()) == 0 &&
			wire.GetClassId() == previous.GetClassId() && wire.GetWorkload() == previous.GetWorkload()
		previous = wire
	}
}

func readPod(wire *plimsollv1.Pod) *Pod {
	return &Pod{
		Wire: wire, Key: wire.GetKey(), Digest: xxhash.Sum64String(wire.GetKey()), Created: wire.GetCreateTime().GetSeconds(), Ownership: wire.GetOwnership(),
		Terminating: wire.GetDeleteTime() != nil, Nominated: wire.GetNominatedNodeName() != "", bound: wire.GetNodeName() != "",
		Health: wire.GetHealth(),
	}
}

func (m *Model) classify(pod *Pod) error {
	wire := pod.Wire
	if wire.GetKey() == "" {
		return errors.New("key: is required")
	}
	if pod.Class = m.classes[wire.GetClassId()]; pod.Class == nil {
		return fmt.Errorf("class_id: no class %q has been sent", wire.GetClassId())
	}
	if len(wire.GetOwnLabels()) > 0 {
		pod.Class = m.variant(pod.Class, wire.GetOwnLabels())
	}
	if pod.Need = pod.Class.Need; wire.GetWorkload() != "" {
		pod.Workload = m.workloadNamed(wire.GetWorkload())
	}
	return nil
}

// replacePod enters the new pod before the old one leaves, so that what they share is not let go in between.
func (m *Model) replacePod(pod *Pod) {
	old := m.pods.put(pod)
	pod.classSlot = push(&pod.Class.pods, pod)
	m.countReplica(pod, 1)
	if !pod.bound {
		pod.nodeSlot = push(&m.unbound, pod)
	} else {
		if pod.Node == nil {
			pod.Node = m.nodeNamed(pod.Wire.GetNodeName())
		}
		pod.nodeSlot = push(&pod.Node.Pods, pod)
		m.settle(pod, 1)
		if old == nil || old.Node == nil {
			pod.Class.Bindings++
		}
	}
	if old != nil {
		m.dropPod(old)
	}
}

func (m *Model) dropPod(pod *Pod) {
	c := pod.Class
	pull(&c.pods, pod.classSlot).classSlot = pod.classSlot
	if pod.Node == nil {
		pull(&m.unbound, pod.nodeSlot).nodeSlot = pod.nodeSlot
	} else {
		m.settle(pod, -1)
		pull(&pod.Node.Pods, pod.nodeSlot).nodeSlot = pod.nodeSlot
		m.forgetIfUnused(pod.Node)
	}
	m.countReplica(pod, -1)
	m.forgetWorkloadIfUnused(pod.Workload)
	if c.base != nil && len(c.pods) == 0 {
		delete(c.base.variants, c.ID)
		m.releaseClass(c)
	}
}

func (m *Model) settle(pod *Pod, change int) {
	m.occupy(pod.Node, pod, change)
	m.roster.noteRoom(pod.Node)
	if pod.Daemon() {
		m.noteChange(pod.Node)
	} else {
		pod.Node.Reschedulable += change
	}
}

func push(list *[]*Pod, pod *Pod) (slot int32) {
	*list = append(grown(*list), pod)
	return int32(len(*list) - 1)
}

// grown doubles a list that is full. Left to itself a long one grows by a quarter, and so is copied five times over.
func grown[T any](list []T) []T {
	if len(list) == cap(list) {
		return slices.Grow(list, len(list))
	}
	return list
}

// pull empties a slot by moving the last pod into it, and returns that pod.
func pull(list *[]*Pod, slot int32) *Pod {
	last := len(*list) - 1
	moved := (*list)[last]
	(*list)[slot] = moved
	(*list)[last] = nil
	*list = (*list)[:last]
	return moved
}

// reclassify gives pods their variants again, after a selector has begun to read one of their own labels.
func (m *Model) reclassify() {
	for m.index.stale {
		m.index.stale = false
		for _, old := range slices.Collect(m.pods.all()) {
			if len(old.Wire.GetOwnLabels()) == 0 {
				continue
			}
			if pod := readPod(old.Wire); m.classify(pod) == nil && pod.Class != old.Class {
				m.replacePod(pod)
			}
		}
	}
}
