package model

import (
	"cmp"
	"encoding/json"
	"slices"

	policyv1 "k8s.io/api/policy/v1"

	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrule"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// Budget is a PodDisruptionBudget.
type Budget struct {
	// Key is "namespace/name".
	Key string
	// Allowed is how many of its pods may be evicted now.
	Allowed int
	// Recovering is set while some of its pods are down, or its status lags, so that Allowed may soon rise.
	Recovering bool
	// NeedsSurge is set if it allows no eviction until one more of its pods runs than there are replicas.
	NeedsSurge bool
	// releasesUnready is set while pods that are not ready may be evicted, whatever Allowed is.
	releasesUnready bool
	set             *podSet
}

func (m *Model) setBudget(key objectKey, text string) error {
	// The old one is let go last, so that a change of status does not match every class again.
	if old := m.budgets[key]; old != nil {
		delete(m.budgets, key)
		old.set.budgets = without(old.set.budgets, old)
		defer m.releaseSet(old.set)
	}
	if text == "" {
		return nil
	}
	var object policyv1.PodDisruptionBudget
	if err := json.Unmarshal([]byte(text), &object); err != nil {
		return err
	}
	// The Eviction API passes over a budget whose selector is not valid.
	selector, _ := parseSelector(object.Spec.Selector)
	status := &object.Status
	b := &Budget{
		Key: key.namespace + "/" + key.name, Allowed: int(status.DisruptionsAllowed), NeedsSurge: drainrule.NeedsSurge(&object),
		Recovering: status.CurrentHealthy < status.ExpectedPods, releasesUnready: drainrule.ReleasesUnready(&object),
		set: m.acquireSet(podMatcher{namespaces: []string{key.namespace}, labels: selector}),
	}
	if status.ObservedGeneration < object.Generation {
		b.Allowed, b.Recovering = 0, true
	}
	b.set.budgets = append(b.set.budgets, b)
	m.budgets[key] = b
	return nil
}

// Budgets returns the disruption budgets that the Eviction API would consult for the pod. The caller must not change the list.
func (p *Pod) Budgets() []*Budget {
	budgets := p.Class.Budgets()
	if p.Health == plimsollv1.PodHealth_POD_HEALTH_NOT_STARTED || (!p.Ready() && len(budgets) == 1 && budgets[0].releasesUnready) {
		return nil
	}
	return budgets
}

// Budgets returns the disruption budgets over the class, ordered by key. The caller must not change the list.
func (c *Class) Budgets() (found []*Budget) {
	for _, set := range c.sets {
		if found == nil {
			found = set.budgets
		} else if len(set.budgets) > 0 {
			found = slices.Concat(found, set.budgets)
		}
	}
	if len(found) > 1 {
		return slices.SortedFunc(slices.Values(found), func(a, b *Budget) int { return cmp.Compare(a.Key, b.Key) })
	}
	return found
}
