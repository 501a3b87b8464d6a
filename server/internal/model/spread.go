package model

import "slices"

// Spread is the one hard spread, over more than hosts, of a class that has no other rule about other nodes' pods.
// Any way of placing its pods that ends within the skew can be reached pod by pod, so they can be shared out among
// the domains first and then placed like any others.
type Spread struct{ rule *spreadRule }

// Domain is one value of a spread's key.
type Domain struct {
	key *topologyKey
	id  domain
}

// SoleSpread returns the class's spread, if it is of that kind.
func (c *Class) SoleSpread() (Spread, bool) {
	if len(c.spreads) != 1 || len(c.attracts) > 0 || slices.ContainsFunc(c.avoids, beyondHost) {
		return Spread{}, false
	}
	rule := &c.spreads[0]
	return Spread{rule}, !rule.key.hostname && rule.self > 0 && !rule.selectsAll
}

// Tally stands for the pods that the spread counts. Spreads that count the same ones have equal tallies.
func (s Spread) Tally() string { return s.rule.id }

func (s Spread) Key() string { return s.rule.key.name }

// Limits returns the constraint's maxSkew and minDomains.
func (s Spread) Limits() (maxSkew, minDomains int) {
	return int(s.rule.maxSkew), int(s.rule.minDomains)
}

// DomainOf returns a node's domain, and false if it has none.
func (s Spread) DomainOf(node *Node) (Domain, bool) {
	d := s.rule.key.domainOf(node)
	return Domain{s.rule.key, d}, d != noDomain
}

// DomainOfNew is DomainOf for a node yet to be added.
func (s Spread) DomainOfNew(t *Template) (Domain, bool) { return s.DomainOf(&t.node) }

// Counts returns the counted pods in each domain that has an eligible node.
func (s Spread) Counts() map[Domain]int {
	counts := make(map[Domain]int, len(s.rule.spread.nodes))
	for d := range s.rule.spread.nodes {
		counts[Domain{s.rule.key, d}] = int(s.rule.in(d))
	}
	return counts
}

// Waive turns the check of the skew off or on again. It is no part of the what-if, so the caller must turn it on.
func (s Spread) Waive(waived bool) { s.rule.waived = waived }

// Holds reports whether the node's domain is within the skew, as it must be if the last pod was placed there.
func (s Spread) Holds(node *Node) bool { return s.rule.skew(node)-s.rule.self <= s.rule.maxSkew }
