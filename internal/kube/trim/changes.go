package trim

import (
	"hash/maphash"
	"slices"

	"google.golang.org/protobuf/proto"
	corev1 "k8s.io/api/core/v1"

	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

var digestSeed = maphash.MakeSeed()

// ledgers is what the receiver has been told, and what may have changed since.
type ledgers struct {
	objects   ledger[objectKey]
	nodes     ledger[string]
	pods      ledger[string]
	workloads ledger[ref]
	requests  ledger[ref]
	classes   map[string]*toldClass
}

type toldClass struct {
	id    string
	users int
}

// toldEntry is all that is remembered of a message.
type toldEntry struct {
	digest  uint64
	classes []*toldClass
}

type ledger[K comparable] struct {
	entries map[K]toldEntry
	queue   []K
	queued  map[K]bool
}

func (l *ledger[K]) touch(key K) {
	if !l.queued[key] {
		l.queued, l.queue = with(l.queued, key, true), append(l.queue, key)
	}
}

// each visits touched keys until the batch is full.
func (l *ledger[K]) each(b *batch, visit func(K)) {
	for len(l.queue) > 0 && b.room > 0 {
		key := l.queue[0]
		l.queue = l.queue[1:]
		delete(l.queued, key)
		visit(key)
	}
	if len(l.queue) == 0 {
		l.queue, l.queued = nil, nil
	}
}

// tell records a message, and reports whether it differs from the last one with its key.
func (l *ledger[K]) tell(b *batch, key K, message proto.Message, classes ...*toldClass) bool {
	b.scratch, _ = proto.MarshalOptions{Deterministic: true}.MarshalAppend(b.scratch[:0], message) // Sending reports any failure.
	entry := toldEntry{maphash.Bytes(digestSeed, b.scratch), classes}
	old, known := l.entries[key]
	b.release(old)
	l.entries = with(l.entries, key, entry)
	if known && old.digest == entry.digest {
		return false
	}
	b.room -= len(b.scratch)
	return true
}

// forget reports whether the receiver has to be told of the removal.
func (l *ledger[K]) forget(b *batch, key K) bool {
	const longestKey = 400
	old, known := l.entries[key]
	if known {
		b.release(old)
		b.room -= longestKey
		delete(l.entries, key)
	}
	return known
}

// batch is one message in the making.
type batch struct {
	*plimsollv1.ClusterChanges
	told     *ledgers
	room     int
	scratch  []byte
	unpacked corev1.Pod
	unused   []*toldClass
}

// use counts one more user of a shape's class, and adds the class to the batch if it is new.
func (b *batch) use(shape *corev1.Pod) (*toldClass, string) {
	if shape == nil {
		return nil, ""
	}
	id := classID(shape)
	return b.useClass(id, shape), id
}

func (b *batch) useClass(id string, shape *corev1.Pod) *toldClass {
	class := b.told.classes[id]
	if class == nil {
		class = &toldClass{id: id}
		b.told.classes = with(b.told.classes, id, class)
		message := classMessage(id, shape)
		b.PodClasses, b.room = append(b.PodClasses, message), b.room-proto.Size(message)
	}
	class.users++
	return class
}

func (b *batch) release(entry toldEntry) {
	for _, class := range entry.classes {
		if class == nil {
			continue
		}
		if class.users--; class.users == 0 {
			b.unused = append(b.unused, class)
		}
	}
}

// Restart forgets what has been told, so that the next changes add up to a snapshot.
func (c *Cluster) Restart() {
	c.told = ledgers{}
	c.touchTemplates()
	for key := range c.objects {
		c.told.objects.touch(key)
	}
	for name := range c.nodes {
		c.told.nodes.touch(name)
	}
	for key := range c.pods {
		c.told.pods.touch(key)
	}
	for _, inNamespace := range c.scalers {
		for target := range inNamespace {
			c.told.workloads.touch(target)
		}
	}
}

// Changes returns what has changed since the last call, or nil. It stops at the first entry past
// maxBytes, and reports whether more is left. Pods go before workloads, so that a workload's count is
// never ahead of pods that are already known.
func (c *Cluster) Changes(maxBytes int) (changes *plimsollv1.ClusterChanges, more bool) {
	told := &c.told
	b := &batch{ClusterChanges: &plimsollv1.ClusterChanges{}, told: told, room: maxBytes}
	told.objects.each(b, func(key objectKey) { c.tellObject(b, key) })
	told.nodes.each(b, func(name string) { c.tellNode(b, name) })
	told.pods.each(b, func(key string) { c.tellPod(b, key) })
	told.workloads.each(b, func(r ref) { c.tellWorkload(b, r) })
	told.requests.each(b, func(r ref) { c.tellRequest(b, r) })
	for _, class := range b.unused {
		if class.users == 0 && told.classes[class.id] == class {
			delete(told.classes, class.id)
			b.RemovedPodClasses = append(b.RemovedPodClasses, class.id)
		}
	}
	slices.Sort(b.RemovedPodClasses)
	if b.room == maxBytes {
		return nil, false
	}
	return b.ClusterChanges, b.room <= 0
}

func (c *Cluster) tellObject(b *batch, key objectKey) {
	object := c.objects[key]
	message := key.message(object)
	if object == nil {
		if c.told.objects.forget(b, key) {
			b.RemovedObjects = append(b.RemovedObjects, message)
		}
	} else if c.told.objects.tell(b, key, message) {
		b.Objects = append(b.Objects, message)
	}
}

func (c *Cluster) tellNode(b *batch, name string) {
	node := c.nodes[name]
	if node == nil {
		if c.told.nodes.forget(b, name) {
			b.RemovedNodes = append(b.RemovedNodes, name)
		}
	} else if message := nodeMessage(node); c.told.nodes.tell(b, name, message) {
		b.Nodes = append(b.Nodes, message)
	}
}

func (c *Cluster) tellPod(b *batch, key string) {
	pod := c.pods[key]
	if pod == nil {
		if c.told.pods.forget(b, key) {
			b.RemovedPods = append(b.RemovedPods, key)
		}
		return
	}
	b.unpacked = corev1.Pod{}
	message := podMessage(key, pod.Unpack(&b.unpacked))
	message.ClassId, message.Ownership = pod.classID, c.Ownership(&b.unpacked)
	message.InjectedVolumes = c.InjectedVolumes(&b.unpacked)
	if workload := c.workloadOf(pod); workload.kind != "" {
		message.Workload = workload.key()
	}
	if c.told.pods.tell(b, key, message, b.useClass(pod.classID, pod.shape)) {
		b.Pods = append(b.Pods, message)
	}
}

func (c *Cluster) tellWorkload(b *batch, r ref) {
	message, replica, template := c.workload(r)
	if message == nil {
		if c.told.workloads.forget(b, r) {
			b.RemovedWorkloads = append(b.RemovedWorkloads, r.key())
		}
		return
	}
	var classes [2]*toldClass
	classes[0], message.ClassId = b.use(replica)
	classes[1], message.TemplateClassId = b.use(template)
	if c.told.workloads.tell(b, r, message, classes[:]...) {
		b.Workloads = append(b.Workloads, message)
	}
}
