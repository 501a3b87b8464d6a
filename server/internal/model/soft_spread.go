package model

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
)

// acquireZonePeers finds the class's wish to be spread over zones: a soft constraint, or a preferred anti-affinity to its like.
func (m *Model) acquireZonePeers(c *Class) {
	pod := c.Object
	var matchers []podMatcher
	for _, constraint := range pod.Spec.TopologySpreadConstraints {
		if constraint.WhenUnsatisfiable == corev1.ScheduleAnyway && isZoneKey(constraint.TopologyKey) {
			// A selector that is not valid selects nothing, and a preference refuses no node.
			selector, _ := parseSelector(constraint.LabelSelector)
			matchers = append(matchers, podMatcher{namespaces: []string{pod.Namespace}, labels: m.narrow(selector, pod, constraint.MatchLabelKeys, selection.Equals)})
		}
	}
	if affinity := pod.Spec.Affinity; affinity != nil && affinity.PodAntiAffinity != nil {
		for _, preferred := range affinity.PodAntiAffinity.PreferredDuringSchedulingIgnoredDuringExecution {
			if term := &preferred.PodAffinityTerm; isZoneKey(term.TopologyKey) {
				matcher, _ := m.termMatcher(term, pod)
				matchers = append(matchers, matcher)
			}
		}
	}
	matchers = slices.DeleteFunc(matchers, func(matcher podMatcher) bool { return !matcher.labels.Matches(labels.Set(pod.Labels)) })
	if len(matchers) > 0 {
		c.zonePeers = m.acquireSet(matchers...)
	}
}

func isZoneKey(key string) bool {
	return key == corev1.LabelTopologyZone || key == corev1.LabelFailureDomainBetaZone
}

// SpreadSuccessor is Successor for a pod that is moved by choice, and has been unscheduled. If it was the last
// of a soft spread in its zone, it keeps out of the zones that the others cover.
func (m *Model) SpreadSuccessor(pod *Pod) *Pod {
	need := m.onProvenPlatforms(pod, m.movedNeed(pod))
	if pod.Class.zonePeers == nil {
		return m.successor(pod, need)
	}
	own := pod.Node.Labels()[corev1.LabelTopologyZone]
	covered, othersMove := m.zonesOfPeers(pod)
	if own == "" || len(covered) == 0 {
		return m.successor(pod, need)
	}
	name := fmt.Sprint("not in ", covered)
	allows := func(zone string) bool { return zone != "" && !slices.Contains(covered, zone) }
	if othersMove {
		// Two that each go to a zone with no peer could choose the same.
		name, allows = "in "+own, func(zone string) bool { return zone == own }
	}
	m.shapes.read(corev1.LabelTopologyZone)
	narrowed := m.narrowNeed(need, name, func(nodeLabels labels.Set) bool { return allows(nodeLabels[corev1.LabelTopologyZone]) })
	narrowed.narrowing.anyZone = need
	return m.successor(pod, narrowed)
}

// zonesOfPeers returns the other zones that a pod's peers are in, sorted, and whether one of those is being moved.
// It returns none if a ready peer stays in the pod's own zone, which is usually soon found.
func (m *Model) zonesOfPeers(pod *Pod) (zones []string, moving bool) {
	own := m.zone.domainOf(pod.Node)
	seen := []domain{noDomain}
	for c := range pod.Class.zonePeers.members {
		for _, peer := range c.pods {
			if peer.Node == nil || peer.Node.look == nil || peer.Terminating {
				continue
			}
			zone := m.zone.domainOf(peer.Node)
			if zone == own {
				if !peer.unscheduled && peer.Ready() {
					return nil, false
				}
				continue
			}
			if moving = moving || peer.unscheduled; !slices.Contains(seen, zone) {
				seen, zones = append(seen, zone), append(zones, peer.Node.Labels()[corev1.LabelTopologyZone])
			}
		}
	}
	slices.Sort(zones)
	return zones, moving
}
