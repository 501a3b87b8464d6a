package devices

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"time"
	"unique"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/dynamic-resource-allocation/cel"
	"k8s.io/dynamic-resource-allocation/structured"
	"k8s.io/utils/ptr"

	"github.com/plimsoll-autoscaler/plimsoll/server/internal/work"
)

var errNoClass = errors.New("no such device class")

// allocationLimit ends a search that a claim's constraints have made exponential. The scheduler gives up likewise.
const allocationLimit = time.Second

const celCacheSize = 256

// features are all on: an API server drops the fields of a feature that its cluster has off.
var features = structured.Features{
	AdminAccess: true, CompatibilityGroups: true, ConsumableCapacity: true, DerivedAttributes: true,
	DeviceBindingAndStatus: true, DeviceTaints: true, FractionalCapacityRange: true, ListTypeAttributes: true,
	OptionalNodeOperations: true, PartitionableDevices: true, PrioritizedList: true,
}

// question is all that the allocator's answer depends on, so like nodes in like states cost one call between them.
type question struct {
	devices unique.Handle[string]
	used    uint64
	claims  unique.Handle[string]
	// node and shared are set where there are shared pools, which select nodes by name and label.
	node   *corev1.Node
	shared uint64
}

type answer struct {
	// results has one entry for each claim, or is nil if they cannot all be allocated.
	results []resourcev1.AllocationResult
	// pools names the local pools of the host that was asked. Another host has its own in the same order.
	pools []poolName
}

func (a answer) allocation(i int, s *Store, host *Host) *allocation {
	result := a.results[i]
	local := slices.ContainsFunc(result.Devices.Results, func(device resourcev1.DeviceRequestAllocationResult) bool {
		return slices.Contains(a.pools, poolName{device.Driver, device.Pool})
	})
	if local {
		result.NodeSelector = nil
	}
	made := newAllocation(&result, func(name poolName) *pool {
		if position := slices.Index(a.pools, name); position >= 0 {
			return host.pools[position]
		}
		return findPool(s.shared, name)
	})
	if local {
		made.host = host
	}
	return made
}

func (s *Store) allocate(claims []*claim, host *Host, node *corev1.Node) answer {
	q := question{claims: specsKey(claims)}
	for _, p := range s.shared {
		q.node, q.shared = node, q.shared+p.state
	}
	if host != nil {
		var expressible bool
		if q.used, expressible = host.usedSet(); !expressible {
			return s.ask(claims, host, node)
		}
		q.devices = host.describe().fingerprint
	}
	found, known := s.answers[q]
	if !known {
		if len(s.answers) >= maxCached {
			clear(s.answers)
		}
		found = s.ask(claims, host, node)
		s.answers[q] = found
	}
	return found
}

func (s *Store) ask(claims []*claim, host *Host, node *corev1.Node) answer {
	s.Meter.Spend(work.Interval)
	var found answer
	for _, p := range host.localPools() {
		found.pools = append(found.pools, p.poolName)
	}
	objects := make([]*resourcev1.ResourceClaim, len(claims))
	for i, c := range claims {
		objects[i] = &resourcev1.ResourceClaim{Spec: c.spec.spec}
		objects[i].Name = strconv.Itoa(i)
	}
	if s.cel == nil {
		s.cel = cel.NewCache(celCacheSize, cel.Features{EnableConsumableCapacity: true, EnableListTypeAttributes: true})
	}
	state, published := gather(slices.Concat(host.localPools(), s.shared))
	withinLimit(func(ctx context.Context) error {
		allocator, err := structured.NewAllocator(ctx, features, state, s.classes, published, s.cel)
		if err != nil {
			return err
		}
		// An error, such as a selector that fails on a device, leaves the pod unschedulable there.
		results, err := allocator.Allocate(ctx, node, objects)
		if err == nil && len(results) == len(claims) {
			found.results = results
		}
		return err
	})
	return found
}

// withinLimit gives a search a second try if it runs out of time. The process may only have been stalled, as by its
// CPU limit, and a refusal is remembered: nodes would be ordered for pods that have room.
func withinLimit(search func(context.Context) error) {
	for range 2 {
		ctx, cancel := context.WithTimeout(logr.NewContext(context.Background(), logr.Discard()), allocationLimit)
		late := search(ctx) != nil && ctx.Err() != nil
		if cancel(); !late {
			return
		}
	}
}

func gather(pools []*pool) (structured.AllocatedState, []*resourcev1.ResourceSlice) {
	state := structured.AllocatedState{
		AllocatedDevices:         sets.New[structured.DeviceID](),
		AllocatedSharedDeviceIDs: sets.New[structured.SharedDeviceID](),
		AggregatedCapacity:       structured.NewConsumedCapacityCollection(),
	}
	var published []*resourcev1.ResourceSlice
	for _, p := range pools {
		published = append(published, p.slices...)
		for _, held := range p.held {
			id := structured.MakeDeviceID(p.driver, p.name, held.device)
			if ptr.Deref(held.shareID, "") == "" {
				state.AllocatedDevices.Insert(id)
				continue
			}
			state.AllocatedSharedDeviceIDs.Insert(structured.MakeSharedDeviceID(id, held.shareID))
			state.AggregatedCapacity.Insert(structured.NewDeviceConsumedCapacity(id, held.consumed))
		}
	}
	return state, published
}
