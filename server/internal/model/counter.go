package model

// counter is the number of some pods in each domain of one topology key.
type counter struct {
	id  string
	set *podSet
	key *topologyKey
	// spread is set for a spread constraint's counter, which skips terminating pods and ineligible nodes.
	spread *topology
	// counts leaves out domains with no pod. The hostnames of added nodes are in added instead, by serial number.
	counts map[domain]int32
	added  []int32
	// occupied is the number of domains with a pod.
	occupied int
	// histogram holds the number of domains by count, and least the lowest count, for a spread constraint.
	histogram []int32
	least     int32
}

// acquireCounter takes over the caller's hold on set and spread.
// With repels, it counts the pods whose anti-affinity is against the set, not its members.
func (m *Model) acquireCounter(set *podSet, key string, spread *topology, repels bool) *counter {
	id := set.key + key
	switch {
	case spread != nil:
		id += "|spread|" + spread.id
	case repels:
		id += "|repels"
	}
	return m.index.counters.acquire(id, func() *counter {
		c := &counter{id: id, set: set, key: m.topologyKey(key), spread: spread, counts: map[domain]int32{}}
		if repels {
			// Only a class that has no pods yet can bring a new term.
			set.repellers = append(set.repellers, c)
			return c
		}
		set.counters = append(set.counters, c)
		for class := range set.members {
			for _, pod := range class.pods {
				if pod.Node != nil && pod.Node.joined {
					m.add(c, pod.Node, pod, 1)
				}
			}
		}
		return c
	})
}

func (m *Model) releaseCounter(c *counter) {
	if m.index.counters.release(c.id) {
		c.set.counters, c.set.repellers = without(c.set.counters, c), without(c.set.repellers, c)
	}
	if c.spread != nil {
		m.releaseTopology(c.spread)
	}
	m.releaseSet(c.set)
}

// count updates every counter that the pod is in.
func (m *Model) count(node *Node, pod *Pod, change int) {
	for _, set := range pod.Class.sets {
		for _, c := range set.counters {
			m.add(c, node, pod, change)
		}
	}
	for _, c := range pod.Class.repels {
		m.add(c, node, pod, change)
	}
}

func (m *Model) add(c *counter, node *Node, pod *Pod, change int) {
	m.meter.Spend(2)
	d := c.key.domainOf(node)
	if d == noDomain || (c.spread != nil && (pod.Terminating || !m.eligible(c.spread, node))) {
		return
	}
	before := c.in(d)
	after := before + int32(change)
	c.occupied += int(min(after, 1) - min(before, 1))
	switch {
	case d < 0:
		for len(c.added) <= int(-d) {
			c.added = append(c.added, 0)
		}
		c.added[-d] = after
	case after == 0:
		delete(c.counts, d)
	default:
		c.counts[d] = after
	}
	if c.spread != nil {
		c.move(before, after)
	}
}

// move keeps the histogram and the least count as one domain's count changes.
func (c *counter) move(before, after int32) {
	for int(after) >= len(c.histogram) {
		c.histogram = append(c.histogram, 0)
	}
	if before > 0 {
		c.histogram[before]--
	}
	if after > 0 {
		c.histogram[after]++
	}
	switch {
	case c.occupied == 0:
		c.least = 0
	case after > 0 && (after < c.least || c.occupied == 1):
		c.least = after
	default:
		for c.histogram[c.least] == 0 {
			c.least++
		}
	}
}

func (c *counter) at(node *Node) int32 {
	if c.occupied == 0 {
		return 0
	}
	return c.in(c.key.domainOf(node))
}

func (c *counter) in(d domain) int32 {
	switch {
	case d >= 0:
		return c.counts[d]
	case int(-d) < len(c.added):
		return c.added[-d]
	}
	return 0
}

// minimum is the scheduler's global minimum for a spread constraint.
func (c *counter) minimum(minDomains int32) int32 {
	if domains := len(c.spread.nodes); domains < int(minDomains) || c.occupied < domains {
		return 0
	}
	return c.least
}
