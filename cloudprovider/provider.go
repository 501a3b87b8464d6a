// Package cloudprovider is the contract between Plimsoll and a cloud: three methods and their plain types.
//
// A provider only translates. Revisions, locking, caching, back-off, dry runs and reads that lag
// behind writes are the server's business.
package cloudprovider

import (
	"context"
	"time"
)

// Provider manages groups of machines. Calls may be concurrent. The server sends one write to a group
// at a time, but one that has timed out may still be running when its repeat arrives.
// A write returns once the cloud has accepted it, without waiting for machines.
// An error should wrap one of this package's errors; any other leaves a write's outcome unknown.
type Provider interface {
	// NodeGroups reads every group. A group that cannot be read whole is listed with its Err set,
	// never left out or shown with fewer instances.
	NodeGroups(ctx context.Context) ([]NodeGroup, error)

	// Resize changes a group's target. It succeeds if the target is already to, and otherwise fails
	// with ErrConflict if the target is not from. It never lets the cloud choose a victim: lowering
	// covers only capacity that has no instance, and a provider may refuse it with ErrRefused.
	// A size outside the group's bounds is ErrRefused too.
	Resize(ctx context.Context, group string, from, to int) error

	// Delete removes the instance with that ID and lowers the target by one, exactly once: an instance
	// that is gone or being deleted is a success that changes nothing. Another group's instance is
	// ErrRefused, as is a deletion that would take the group below its minimum. A provider that can
	// tell that the instance is dead should let it go even then.
	Delete(ctx context.Context, group, instance string) error
}

// NodeGroup is a set of like machines with a target size.
type NodeGroup struct {
	ID      string
	MinSize int
	MaxSize int
	// TargetSize is the number of instances wanted. Those being deleted do not count.
	TargetSize int
	// HourlyPrice is the price of one node. Nil means unknown, and zero means free.
	HourlyPrice *float64
	// Template describes a new node. Without it, the group grows only once one of its nodes has been seen.
	Template  *NodeTemplate
	Instances []Instance
	// Hold is set while the group should be left alone.
	Hold *Hold
	// Err is set if the group could not be read. Only ID counts then.
	Err error
	// Catalogue is set if the server chooses what each new node is. The provider must then be a Launcher.
	Catalogue *Catalogue
	// Shortages lists what the cloud has lately been unable to give.
	Shortages []Shortage
	// Read is when the cloud was asked, if the provider answers from a cache. Zero means just now.
	Read time.Time
}

// NodeTemplate describes the Node that a new instance will register.
type NodeTemplate struct {
	Labels map[string]string
	Taints []Taint
	// Allocatable holds Kubernetes quantities by resource name, such as "cpu": "3900m".
	Allocatable map[string]string
	// Devices are the DRA devices that each node publishes.
	Devices []DeviceSet
	// AttachLimits holds the most volumes that a node can attach, by CSI driver.
	AttachLimits map[string]int
	// DeclaredFeatures is the node's status.declaredFeatures.
	DeclaredFeatures []string
	// Zones lists the zones among which the cloud places new nodes, if the group spans several.
	// They outrank the zone label.
	Zones []string
}

// Taint is a Kubernetes node taint.
type Taint struct {
	Key   string
	Value string
	// Effect is NoSchedule, PreferNoSchedule or NoExecute.
	Effect string
}

// DeviceSet is a number of identical DRA devices.
type DeviceSet struct {
	Driver     string
	Count      int
	Attributes map[string]string
	// Capacity holds each device's quantities, such as "memory": "80Gi".
	Capacity map[string]string
}

// Instance is one machine of a group.
type Instance struct {
	// ID is stable, and never used again for another machine.
	ID string
	// ProviderID is the Node's spec.providerID, where that differs from ID.
	ProviderID string
	State      InstanceState
	// Failure is set when the instance will not become a working node, as after a stock-out.
	Failure error
	// Created is zero if unknown.
	Created time.Time
	// Notice is set once the cloud has said that it will stop the instance or take it back.
	Notice *Notice
	// Drift says how the instance differs from one that its group would launch now, such as
	// "its image is out of date". It is empty if it does not, or if the provider cannot tell.
	Drift string
	// Offering is the ID of the offering that the instance became, in a group with a catalogue. The catalogue may have dropped it since.
	Offering string
}

// Notice is a cloud's warning that an instance is about to be lost.
type Notice struct {
	// Message says why, such as "spot interruption".
	Message string
	// Deadline is when the instance will be lost. Zero means at any moment.
	Deadline time.Time
}

// InstanceState is an instance's place in its life.
type InstanceState int

// The states of an instance. An unknown one is treated with the care due to a running one.
const (
	InstanceUnknown InstanceState = iota
	InstanceCreating
	InstanceRunning
	InstanceDeleting
)

// Hold is a request to leave a group alone for now.
type Hold struct {
	// Message says why, such as "a rollout is under way".
	Message string
	// AllowsGrowth limits the hold to removals.
	AllowsGrowth bool
}
