package devices

import (
	"slices"
	"strconv"
	"strings"
	"unique"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
)

// Request is one pod's claims. It holds until the store next changes.
type Request struct {
	consumer string
	claims   []*claim
	// Obstacle says why no node can serve the claims.
	Obstacle string
	// Awaited is set if a claim is yet to be made from its template, which stands in for it.
	Awaited bool
}

// Resolve finds a pod's claims. Made names those made from templates. A pod with no UID is yet to be
// created, and gets new claims in their place.
func (s *Store) Resolve(pod *corev1.Pod, uid string, made map[string]string) *Request {
	r := &Request{consumer: uid}
	if uid == "" {
		s.consumers++
		r.consumer = "future/" + strconv.Itoa(s.consumers)
	}
	for _, entry := range pod.Spec.ResourceClaims {
		var c *claim
		if entry.ResourceClaimName != nil {
			if c = s.claims[objectName{pod.Namespace, *entry.ResourceClaimName}]; c == nil {
				r.Obstacle = "claim " + *entry.ResourceClaimName + " does not exist"
			}
		} else if entry.ResourceClaimTemplateName != nil {
			c = s.ownClaim(r, objectName{pod.Namespace, *entry.ResourceClaimTemplateName}, made[entry.Name], uid)
		}
		if c == nil || slices.Contains(r.claims, c) {
			continue
		}
		if c.deleting {
			r.Obstacle = "claim " + c.name + " is being deleted"
		}
		r.claims = append(r.claims, c)
	}
	return r
}

func (s *Store) ownClaim(r *Request, template objectName, name, uid string) *claim {
	existing := s.claims[objectName{template.namespace, name}]
	if existing != nil && uid != "" {
		if existing.owner != "" && existing.owner != uid {
			r.Obstacle = "claim " + name + " belongs to another pod"
		}
		return existing
	}
	spec := s.templates[template]
	if spec == nil {
		r.Obstacle = "claim template " + template.name + " does not exist"
		return nil
	}
	r.Awaited = true
	return &claim{name: template.name, spec: spec}
}

// Blocker says why no node can serve the claims as things stand, or is empty.
func (s *Store) Blocker(r *Request) string {
	if r.Obstacle != "" {
		return r.Obstacle
	}
	for _, c := range r.claims {
		if c.allocation != nil {
			if len(c.reservedFor) >= resourcev1.ResourceClaimReservedForMaxSize && !slices.Contains(c.reservedFor, r.consumer) {
				return "claim " + c.name + " has all the consumers that it can have"
			}
			continue
		}
		for _, class := range c.spec.classes {
			if s.classes[class] == nil {
				return "device class " + class + " does not exist"
			}
		}
	}
	return ""
}

// Shape is equal for requests that ask for the same and have nothing allocated. For others it is false.
func (r *Request) Shape() (unique.Handle[string], bool) {
	if r.Obstacle != "" || slices.ContainsFunc(r.claims, func(c *claim) bool { return c.allocation != nil }) {
		return unique.Handle[string]{}, false
	}
	return specsKey(r.claims), true
}

// Devices returns how many devices the claims ask for.
func (r *Request) Devices() (count int) {
	for _, c := range r.claims {
		count += c.spec.devices
	}
	return count
}

// Classes names the device classes that the claims ask for.
func (r *Request) Classes() string {
	var names []string
	for _, c := range r.claims {
		names = append(names, c.spec.classes...)
	}
	slices.Sort(names)
	return strings.Join(slices.Compact(names), ", ")
}

func (r *Request) unallocated() []*claim {
	allocated := func(c *claim) bool { return c.allocation != nil }
	if !slices.ContainsFunc(r.claims, allocated) {
		return r.claims
	}
	return slices.DeleteFunc(slices.Clone(r.claims), allocated)
}

// Reaches reports whether the claims that are allocated already can be used on the node.
func (r *Request) Reaches(host *Host, node *corev1.Node) bool {
	for _, c := range r.claims {
		switch a := c.allocation; {
		case a == nil:
		case a.host != nil:
			if a.host != host {
				return false
			}
		case a.nodes != nil:
			if matches, _ := a.nodes.Match(node); !matches {
				return false
			}
		}
	}
	return true
}

// OutOfReach reports, at no cost, that the claims want devices and a node has none to offer. False is no promise.
func (s *Store) OutOfReach(r *Request, host *Host) bool {
	return host == nil && len(s.shared) == 0 && slices.ContainsFunc(r.claims, func(c *claim) bool { return c.allocation == nil && c.spec.devices > 0 })
}

// CanAllocate reports whether the node has devices for the claims that are not allocated yet.
func (s *Store) CanAllocate(r *Request, host *Host, node *corev1.Node) bool {
	claims := r.unallocated()
	return len(claims) == 0 || s.allocate(claims, host, node).results != nil
}

// Take allocates and reserves the claims on a node, as far as it can.
func (s *Store) Take(r *Request, host *Host, node *corev1.Node) (undo func()) {
	saved := r.save()
	if claims := r.unallocated(); len(claims) > 0 {
		found := s.allocate(claims, host, node)
		for i := range found.results {
			claims[i].allocation = found.allocation(i, s, host)
			claims[i].allocation.take()
		}
	}
	for _, c := range r.claims {
		if !slices.Contains(c.reservedFor, r.consumer) {
			c.reservedFor = append(slices.Clip(c.reservedFor), r.consumer)
		}
	}
	return saved
}

// Release ends the pod's reservations, and frees the claims that nobody else has reserved.
func (r *Request) Release() (undo func()) {
	saved := r.save()
	for _, c := range r.claims {
		i := slices.Index(c.reservedFor, r.consumer)
		if i >= 0 {
			c.reservedFor = slices.Concat(c.reservedFor[:i], c.reservedFor[i+1:])
		}
		if len(c.reservedFor) == 0 && c.allocation != nil {
			c.allocation.drop()
			c.allocation = nil
		}
	}
	return saved
}

func (r *Request) save() (restore func()) {
	states := make([]claimState, len(r.claims))
	for i, c := range r.claims {
		states[i] = c.claimState
	}
	return func() {
		for i, c := range r.claims {
			if before := states[i].allocation; before != c.allocation {
				if c.allocation != nil {
					c.allocation.drop()
				}
				if before != nil {
					before.take()
				}
			}
			c.claimState = states[i]
		}
	}
}
