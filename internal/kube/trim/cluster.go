package trim

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/capacity"
)

// Cluster follows a cluster's objects, and tells what has changed in their messages since it last told.
// Its zero value is an empty cluster. One goroutine at a time may use it.
type Cluster struct {
	nodes    map[string]*corev1.Node
	pods     map[string]*PackedPod
	objects  map[objectKey]runtime.Object
	owners   map[ref]*owner
	families map[ref]*family
	// replicaSets is keyed by Deployment, then by ReplicaSet.
	replicaSets map[ref]map[ref]*owner
	// scalers is keyed by namespace, then by target.
	scalers   map[string]map[ref]*scaler
	admission admission
	// requests holds the ProvisioningRequests and the CapacityBuffers. A template's ref has no kind.
	requests  map[ref]runtime.Object
	templates map[ref]*corev1.PodTemplate
	// unlisted holds the kinds of owner of which nothing is known, and whose objects are taken to exist.
	unlisted map[string]bool
	told     ledgers
}

// family is the pods of one controller, or those of a namespace that have none.
type family struct {
	pods sets.Set[*PackedPod]
	// newest is nil when it has to be found again. It is only ever found for a watched controller.
	newest *PackedPod
}

// Set adds or replaces an object, which must have passed through Object or a Packer.
func (c *Cluster) Set(trimmed runtime.Object) { c.update(trimmed, true) }

// Delete removes an object, which must have passed through Object or a Packer.
func (c *Cluster) Delete(trimmed runtime.Object) { c.update(trimmed, false) }

func (c *Cluster) update(object runtime.Object, present bool) {
	switch o := object.(type) {
	case *corev1.Pod:
		c.update(pack(o), present)
	case *PackedPod:
		c.updatePod(o, present && !o.finished)
	case *corev1.Node:
		c.nodes = put(c.nodes, o.Name, o, present)
		c.told.nodes.touch(o.Name)
	case *capacity.Request:
		c.updateRequest(newRef(capacity.Group, capacity.RequestKind, o.Namespace, o.Name), o, present)
	case *capacity.Buffer:
		c.updateRequest(newRef(capacity.Group, capacity.BufferKind, o.Namespace, o.Name), o, present)
	case *corev1.PodTemplate:
		c.updateTemplate(o, present)
	case *schedulingv1.PriorityClass, *nodev1.RuntimeClass, *corev1.LimitRange:
		c.admission.update(o, present)
		c.touchTemplates()
	default:
		if owner := newOwner(o); owner != nil {
			c.updateOwner(owner, present)
		} else if trimmed, kind := trimOther(o); trimmed != nil {
			meta := o.(metav1.Object)
			key := objectKey{kind, meta.GetNamespace(), meta.GetName()}
			c.objects = put(c.objects, key, o, present)
			c.told.objects.touch(key)
		}
	}
}

// touchTemplates touches every workload and request, whose classes are made from templates.
func (c *Cluster) touchTemplates() {
	for r := range c.owners {
		c.told.workloads.touch(r)
	}
	for r := range c.requests {
		c.told.requests.touch(r)
	}
}

func (c *Cluster) updatePod(pod *PackedPod, present bool) {
	old := c.pods[pod.key]
	if old != nil && (!present || old.controller != pod.controller) {
		c.leaveFamily(old)
	}
	c.pods = put(c.pods, pod.key, pod, present)
	c.told.pods.touch(pod.key)
	if o := c.owners[pod.controller]; o != nil && o.ordered {
		c.told.workloads.touch(o.ref)
	}
	if present {
		c.joinFamily(pod, old)
	}
}

// joinFamily adds a pod in place of its last version, if any.
func (c *Cluster) joinFamily(pod, old *PackedPod) {
	f := c.families[pod.controller]
	if f == nil {
		f = &family{pods: sets.New[*PackedPod]()}
		c.families = with(c.families, pod.controller, f)
	}
	f.pods.Delete(old).Insert(pod)
	if f.newest != nil && f.newest != old && compareAge(pod, f.newest) < 0 {
		return
	}
	if f.newest != nil && compareAge(pod, f.newest) >= 0 {
		f.newest = pod
	} else {
		f.newest = nil
	}
	c.touchWorkloadOf(pod)
}

func (c *Cluster) leaveFamily(pod *PackedPod) {
	f := c.families[pod.controller]
	if f.pods.Delete(pod); len(f.pods) == 0 {
		delete(c.families, pod.controller)
	}
	if f.newest == nil || f.newest == pod {
		f.newest = nil
		c.touchWorkloadOf(pod)
	}
}

func (c *Cluster) touchWorkloadOf(pod *PackedPod) {
	if workload := c.workloadOf(pod); workload.kind != "" {
		c.told.workloads.touch(workload)
	}
}

// compareAge orders pods from the oldest to the newest.
func compareAge(a, b *PackedPod) int {
	return cmp.Or(cmp.Compare(a.created, b.created), cmp.Compare(a.key, b.key))
}

// newestPod returns a controller's newest pod, or nil.
func (c *Cluster) newestPod(controller ref) *PackedPod {
	f := c.families[controller]
	if f == nil {
		return nil
	}
	if f.newest == nil {
		for pod := range f.pods {
			if f.newest == nil || compareAge(pod, f.newest) > 0 {
				f.newest = pod
			}
		}
	}
	return f.newest
}

func (c *Cluster) updateOwner(o *owner, present bool) {
	old := c.owners[o.ref]
	if old != nil {
		c.fileUnderDeployment(old, false)
		o.outdated = old.outdated
		if newest := c.newestPod(o.ref); newest != nil && old.templateID != o.templateID {
			o.outdated = new(newest.created)
		}
	}
	c.owners = put(c.owners, o.ref, o, present)
	c.fileUnderDeployment(o, present)
	c.told.workloads.touch(o.ref)
	if old == nil || !present || old.parent != o.parent || old.meta.UID != o.meta.UID || old.templateID != o.templateID || old.revision != o.revision {
		c.touchFamily(o.ref)
		// Whether a Deployment is controlled decides whether a custom target may claim its pods.
		if o.kind == kindDeployment && c.hasCustomTarget(o.namespace) {
			c.touchNamespace(o.namespace)
		}
	}
	for target, s := range c.scalers[o.namespace] {
		if s.selector != nil {
			c.told.workloads.touch(target)
		}
	}
}

func (c *Cluster) fileUnderDeployment(o *owner, present bool) {
	if o.kind == kindReplicaSet && o.parent.kind == kindDeployment {
		sets := put(c.replicaSets[o.parent], o.ref, o, present)
		c.replicaSets = put(c.replicaSets, o.parent, sets, len(sets) > 0)
		c.told.workloads.touch(o.parent)
	}
}

func (c *Cluster) touchFamily(controller ref) {
	if f := c.families[controller]; f != nil {
		for pod := range f.pods {
			c.told.pods.touch(pod.key)
		}
	}
}
