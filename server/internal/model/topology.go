package model

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// domain numbers one value of one topology key. An added node's hostname has a negative one.
type domain int32

const (
	unknownDomain domain = 0
	noDomain      domain = 1
)

// topologyKey is a node label that some rule spreads or gathers pods by.
type topologyKey struct {
	name     string
	position int
	hostname bool
	domains  shared[domain]
	latest   domain
}

func (m *Model) topologyKey(name string) *topologyKey {
	key := m.keys[name]
	if key == nil {
		key = &topologyKey{name: name, position: len(m.keys), hostname: name == corev1.LabelHostname, latest: noDomain}
		m.keys[name] = key
	}
	return key
}

// SameDomains reports whether the nodes of two templates would be alike to every rule that spreads or gathers pods.
func (m *Model) SameDomains(a, b *Template) bool {
	for name := range m.keys {
		if a.Labels()[name] != b.Labels()[name] {
			return false
		}
	}
	return true
}

func (k *topologyKey) domainOf(node *Node) domain {
	if k.hostname && node.serial > 0 {
		return domain(-node.serial)
	}
	if k.position < len(node.domains) && node.domains[k.position] != unknownDomain {
		return node.domains[k.position]
	}
	return k.lookUp(node.look)
}

func (k *topologyKey) lookUp(l *look) domain {
	for len(l.domains) <= k.position {
		l.domains = append(l.domains, unknownDomain)
	}
	l.domains[k.position] = noDomain
	if value, set := l.object.Labels[k.name]; set {
		l.domains[k.position] = k.domains.acquire(value, func() domain {
			k.latest++
			return k.latest
		})
	}
	return l.domains[k.position]
}

func (m *Model) releaseDomains(l *look) {
	for _, key := range m.keys {
		if key.position < len(l.domains) && l.domains[key.position] > noDomain {
			key.domains.release(l.object.Labels[key.name])
		}
	}
}

// topology is the nodes that count for a spread constraint, by domain.
type topology struct {
	id  string
	key *topologyKey
	// required are the keys of all the pod's constraints. A node counts only if it has them all.
	required []*topologyKey
	// refusals are the verdicts of placement that keep a node from counting.
	placement *placement
	refusals  verdict
	nodes     map[domain]int32
}

func (m *Model) acquireTopology(key string, required []string, p *placement, refusals verdict) *topology {
	id := key + "|" + strings.Join(required, ",") + "|" + string(rune(refusals))
	if refusals != 0 {
		id += p.key
	}
	return m.topologies.acquire(id, func() *topology {
		t := &topology{id: id, key: m.topologyKey(key), placement: p, refusals: refusals, nodes: map[domain]int32{}}
		for _, name := range required {
			t.required = append(t.required, m.topologyKey(name))
		}
		for _, node := range m.nodes {
			if node.joined {
				m.countNode(t, node, 1)
			}
		}
		m.spreads = append(m.spreads, t)
		return t
	})
}

func (m *Model) releaseTopology(t *topology) {
	if m.topologies.release(t.id) {
		m.spreads = without(m.spreads, t)
	}
}

func (m *Model) eligible(t *topology, node *Node) bool {
	for _, key := range t.required {
		if key.domainOf(node) == noDomain {
			return false
		}
	}
	if node.overlooked || (node.excused && t.key.hostname) {
		return false
	}
	if t.refusals&refusedTaint != 0 && node.Fenced && !t.placement.toleratesDrain {
		return false
	}
	return t.refusals == 0 || m.verdict(t.placement, node.look)&t.refusals == 0
}

func (m *Model) countNode(t *topology, node *Node, change int32) {
	m.meter.Spend(2)
	if m.eligible(t, node) {
		d := t.key.domainOf(node)
		if t.nodes[d] += change; t.nodes[d] == 0 {
			delete(t.nodes, d)
		}
	}
}

func (m *Model) honoursTaints() bool {
	return slices.ContainsFunc(m.spreads, func(t *topology) bool { return t.refusals&refusedTaint != 0 })
}

// join counts a node and its pods in every topology, and leave takes them out.
func (m *Model) join(node *Node) {
	node.joined = true
	m.recount(node, 1)
}

func (m *Model) leave(node *Node) {
	node.joined = false
	m.recount(node, -1)
}

func (m *Model) recount(node *Node, sign int32) {
	for _, t := range m.spreads {
		m.countNode(t, node, sign)
	}
	for pod, count := range node.residents() {
		m.count(node, pod, count*int(sign))
	}
}
