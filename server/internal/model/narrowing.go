package model

import "k8s.io/apimachinery/pkg/labels"

// narrowing tells how a moved pod's need came to allow fewer nodes than its spec. The scheduler knows nothing of it.
type narrowing struct {
	// anyZone is the need before it was kept out of some zones, or nil.
	anyZone *Need
	// unproven is a need for just those nodes that the spec allows and whose platform the pod is not known to run on, or nil.
	unproven *Need
}

// narrowNeed returns the need with a further rule on a node's labels. Equal names stand for equal rules.
func (m *Model) narrowNeed(need *Need, name string, allows func(labels.Set) bool) *Need {
	if known := need.narrowed[name]; known != nil {
		return known
	}
	p := *need.placement
	p.key, p.verdicts, p.also = p.key+"|"+name, nil, allows
	if before := need.placement.also; before != nil {
		p.also = func(nodeLabels labels.Set) bool { return before(nodeLabels) && allows(nodeLabels) }
	}
	narrowed := m.newNeed(&p, need.Requests, need.Group)
	narrowed.narrowing = &narrowing{}
	if need.narrowing != nil {
		*narrowed.narrowing = *need.narrowing
	}
	need.narrowed = withEntry(need.narrowed, name, narrowed)
	return narrowed
}

// OnUnprovenPlatforms returns a stand-in that fits where the scheduler could send a successor although it may not run there.
// It is nil if no such platform is known.
func (p *Pod) OnUnprovenPlatforms() *Pod {
	if p.Need.narrowing == nil {
		return nil
	}
	return p.withNeed(p.Need.narrowing.unproven)
}

// InAnyZone returns a stand-in for a successor that does not keep its spread over zones. It is nil if the pod need not.
func (p *Pod) InAnyZone() *Pod {
	if p.Need.narrowing == nil {
		return nil
	}
	return p.withNeed(p.Need.narrowing.anyZone)
}

func (p *Pod) withNeed(need *Need) *Pod {
	if need == nil {
		return nil
	}
	return &Pod{Class: p.Class, Need: need, Workload: p.Workload, claims: p.claims}
}
