package faults

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/sim"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/cluster"
)

// Each node comes to have this label and this resource, and the load needs both.
const tunedLabel, widgets = "example.com/tuned", "example.com/widget"

// Every group spans these zones.
var zones = []string{"a", "b", "c"}

// startUp says how long new machines take.
type startUp struct {
	// longestBoot is the most that a machine takes to register, and tuning how long its Node then lacks its label and resource.
	longestBoot, tuning time.Duration
}

// machines registers a Node for each of the cloud's instances, in its group's emptiest zone.
type machines struct {
	cluster *cluster.Cluster
	cloud   *sim.Provider

	mu      sync.Mutex
	random  *rand.Rand
	startUp startUp
	byID    map[string]*machine
}

type machine struct {
	zone string
	// registersAt and tunedAt are zero once that has happened.
	registersAt, tunedAt time.Time
}

func (m *machines) setStartUp(s startUp) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.startUp = s
}

// list serves a Registrar, and so is called all the time. It shows an instance as running only once it has made its Node.
func (m *machines) list(ctx context.Context) ([]cloudprovider.NodeGroup, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	groups := m.cloud.Actual()
	for _, group := range groups {
		for i, instance := range group.Instances {
			if instance.State != cloudprovider.InstanceRunning {
				continue
			}
			if m.byID[instance.ID] == nil {
				m.byID[instance.ID] = m.launch(group)
			}
			if err := m.advance(ctx, group, instance); err != nil {
				return nil, err
			}
			if !m.byID[instance.ID].registersAt.IsZero() {
				group.Instances[i].State = cloudprovider.InstanceCreating
			}
		}
	}
	return groups, nil
}

func (m *machines) launch(group cloudprovider.NodeGroup) *machine {
	counts := map[string]int{}
	for _, instance := range group.Instances {
		if other := m.byID[instance.ID]; other != nil && instance.State != cloudprovider.InstanceDeleting {
			counts[other.zone]++
		}
	}
	launched := &machine{
		zone:        slices.MinFunc(zones, func(a, b string) int { return counts[a] - counts[b] }),
		registersAt: time.Now().Add(time.Duration(m.random.Float64() * float64(m.startUp.longestBoot))),
	}
	if m.startUp.tuning > 0 {
		launched.tunedAt = launched.registersAt.Add(m.startUp.tuning)
	}
	return launched
}

func (m *machines) advance(ctx context.Context, group cloudprovider.NodeGroup, instance cloudprovider.Instance) error {
	due := func(at time.Time) bool { return !at.IsZero() && !time.Now().Before(at) }
	switch own := m.byID[instance.ID]; {
	case due(own.registersAt):
		node := cloudprovider.NodeTemplate{Labels: maps.Clone(group.Template.Labels), Allocatable: maps.Clone(group.Template.Allocatable)}
		node.Labels[corev1.LabelTopologyZone] = own.zone
		if !own.tunedAt.IsZero() {
			delete(node.Labels, tunedLabel)
			delete(node.Allocatable, widgets)
		}
		if err := client.IgnoreAlreadyExists(m.cluster.AddNode(ctx, instance.ID, instance.ProviderID, node)); err != nil {
			return err
		}
		own.registersAt = time.Time{}
	case due(own.tunedAt):
		patch := fmt.Appendf(nil, `{"metadata":{"labels":{%q:"true"}},"status":{"capacity":{%[2]q:%[3]q},"allocatable":{%[2]q:%[3]q}}}`,
			tunedLabel, widgets, group.Template.Allocatable[widgets])
		_, err := m.cluster.Client.CoreV1().Nodes().Patch(ctx, instance.ID, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
		if client.IgnoreNotFound(err) != nil {
			return err
		}
		own.tunedAt = time.Time{}
	}
	return nil
}
