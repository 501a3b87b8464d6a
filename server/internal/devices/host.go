package devices

import (
	"encoding/json"
	"fmt"
	"strconv"
	"unique"

	resourcev1 "k8s.io/api/resource/v1"
)

// Host is the pools that belong to one node. A nil Host has no devices.
type Host struct {
	pools  []*pool
	layout *layout
}

// Blueprint describes a node's own devices without naming the node.
type Blueprint []resourcev1.ResourceSliceSpec

// layout is what hosts with the same devices have in common.
type layout struct {
	blueprint   Blueprint
	fingerprint unique.Handle[string]
	// positions numbers the devices across the pools.
	positions []map[string]int
	count     int
	byDriver  map[string]int
}

// Host returns a real node's devices.
func (s *Store) Host(node string) *Host { return s.hosts[node] }

// NewHost returns unused devices as the blueprint describes them, for a node of that name.
func NewHost(blueprint Blueprint, node string) *Host {
	if len(blueprint) == 0 {
		return nil
	}
	host := &Host{}
	for i, spec := range blueprint {
		spec.NodeName = &node
		name := poolName{spec.Driver, spec.Pool.Name}
		p := findPool(host.pools, name)
		if p == nil {
			p = &pool{poolName: name, node: node}
			host.pools = append(host.pools, p)
		}
		slice := &resourcev1.ResourceSlice{Spec: spec}
		slice.Name = fmt.Sprintf("%s-%04d", node, i)
		p.slices = append(p.slices, slice)
	}
	return host
}

// Twin returns another host with the same devices, all unused. It shares the slices.
func (h *Host) Twin() *Host {
	if h == nil {
		return nil
	}
	twin := &Host{layout: h.describe(), pools: make([]*pool, len(h.pools))}
	for i, p := range h.pools {
		twin.pools[i] = &pool{poolName: p.poolName, slices: p.slices, node: p.node}
	}
	return twin
}

// Blueprint describes the host's complete pools.
func (h *Host) Blueprint() Blueprint {
	if h == nil {
		return nil
	}
	return h.describe().blueprint
}

// Counts returns the number of devices in complete pools, by driver. The caller must not change it.
func (h *Host) Counts() map[string]int {
	if h == nil {
		return nil
	}
	return h.describe().byDriver
}

// Use returns how many of the host's devices are allocated, and how many there are.
func (h *Host) Use() (used, total int) {
	if h == nil {
		return 0, 0
	}
	for _, p := range h.pools {
		names := map[string]bool{}
		for _, held := range p.held {
			names[held.device] = true
		}
		used += len(names)
	}
	total = h.describe().count
	return min(used, total), total
}

func (h *Host) localPools() []*pool {
	if h == nil {
		return nil
	}
	return h.pools
}

func findPool(pools []*pool, name poolName) *pool {
	for _, p := range pools {
		if p.poolName == name {
			return p
		}
	}
	return nil
}

func (h *Host) describe() *layout {
	if h.layout != nil {
		return h.layout
	}
	l := &layout{positions: make([]map[string]int, len(h.pools)), byDriver: map[string]int{}}
	var all Blueprint
	for i, p := range h.pools {
		l.positions[i] = map[string]int{}
		current := p.current()
		for _, slice := range current {
			spec := slice.Spec
			spec.NodeName, spec.Pool.Name, spec.Pool.Generation = nil, "plimsoll-pool-"+strconv.Itoa(i), 0
			all = append(all, spec)
			for _, device := range spec.Devices {
				l.positions[i][device.Name] = l.count
				l.count++
			}
			if int64(len(current)) == spec.Pool.ResourceSliceCount {
				l.blueprint = append(l.blueprint, spec)
				l.byDriver[spec.Driver] += len(spec.Devices)
			}
		}
	}
	text, _ := json.Marshal(all)
	l.fingerprint = unique.Make(string(text))
	h.layout = l
	return l
}

// usedSet returns the allocated devices as bits, or false if bits cannot express the host's state.
func (h *Host) usedSet() (uint64, bool) {
	l := h.describe()
	if l.count > 64 {
		return 0, false
	}
	var used uint64
	for i, p := range h.pools {
		for _, held := range p.held {
			if held.shareID != nil {
				return 0, false
			}
			if position, known := l.positions[i][held.device]; known {
				used |= 1 << position
			}
		}
	}
	return used, true
}
