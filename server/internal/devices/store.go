// Package devices models Dynamic Resource Allocation. It is the only user of upstream's structured allocator.
//
// Allocations are held by their pools, so a question about one node reads that node's pools and the
// shared ones, however many claims the cluster has. A what-if returns the function that undoes it.
package devices

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/dynamic-resource-allocation/cel"

	"github.com/plimsoll-autoscaler/plimsoll/server/internal/work"
)

// Store holds a cluster's device classes, pools and claims. Each setter takes an empty text as a removal.
type Store struct {
	// Meter counts the calls of the allocator. It may be nil.
	Meter *work.Meter

	classes   classLister
	slices    map[string]*resourcev1.ResourceSlice
	pools     map[poolName]*pool
	shared    []*pool
	hosts     map[string]*Host
	claims    map[objectName]*claim
	templates map[objectName]*claimSpec
	specs     map[string]*claimSpec
	answers   map[question]answer
	cel       *cel.Cache
	// consumers numbers the pods that exist only in a what-if.
	consumers int
}

type objectName struct{ namespace, name string }

// NewStore returns an empty store.
func NewStore() *Store {
	return &Store{
		classes:   classLister{},
		slices:    map[string]*resourcev1.ResourceSlice{},
		pools:     map[poolName]*pool{},
		hosts:     map[string]*Host{},
		claims:    map[objectName]*claim{},
		templates: map[objectName]*claimSpec{},
		specs:     map[string]*claimSpec{},
		answers:   map[question]answer{},
	}
}

// SetClass replaces a DeviceClass.
func (s *Store) SetClass(name, text string) error {
	clear(s.answers)
	if text == "" {
		delete(s.classes, name)
		return nil
	}
	class := &resourcev1.DeviceClass{}
	if err := json.Unmarshal([]byte(text), class); err != nil {
		return err
	}
	class.Name = name
	s.classes[name] = class
	return nil
}

// ExtendedResources returns the extended resources that device classes stand in for, in order.
func (s *Store) ExtendedResources() []string {
	var names []string
	for _, class := range s.classes {
		if name := class.Spec.ExtendedResourceName; name != nil {
			names = append(names, *name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

type classLister map[string]*resourcev1.DeviceClass

func (l classLister) List() ([]*resourcev1.DeviceClass, error) {
	return slices.SortedFunc(maps.Values(l), func(a, b *resourcev1.DeviceClass) int { return cmp.Compare(a.Name, b.Name) }), nil
}

func (l classLister) Get(name string) (*resourcev1.DeviceClass, error) {
	if class := l[name]; class != nil {
		return class, nil
	}
	return nil, errNoClass
}
