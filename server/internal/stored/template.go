// Package stored defines the JSON that outlives a backend: what a note holds, and a snapshot's memory.
//
// Clusters and users' files hold these formats, so fields may be added, and never renamed or given another meaning.
package stored

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/plimsoll-autoscaler/plimsoll/server/internal/devices"
)

// NodeSpec describes a new node.
type NodeSpec struct {
	Labels       map[string]string `json:"labels,omitempty"`
	Taints       []corev1.Taint    `json:"taints,omitempty"`
	Allocatable  map[string]string `json:"allocatable,omitempty"`
	Devices      devices.Blueprint `json:"devices,omitempty"`
	AttachLimits map[string]int32  `json:"attachLimits,omitempty"`
	Features     []string          `json:"features,omitempty"`
	// Overhead is what a node's own pods request beyond what the DaemonSets explain.
	Overhead map[string]string `json:"overhead,omitempty"`
}

// Aspect names a part of a NodeSpec that can change by itself, such as "taints" or "label:disk".
type Aspect string

// Template is what a group's nodes have taught about the next one.
type Template struct {
	// Seen is the spec as real nodes have corrected it, and Basis the stated spec that they corrected.
	Seen  *NodeSpec `json:"seen,omitempty"`
	Basis *NodeSpec `json:"basis,omitempty"`
	// Changed lists the aspects of the stated spec that changed last, at ChangedAt. Older nodes cannot teach them.
	Changed   []Aspect  `json:"changed,omitempty"`
	ChangedAt time.Time `json:"changedAt,omitzero"`
	// Revised lists the aspects of Seen that nodes have since revised. The newest of those nodes was created at RevisedBy.
	Revised   []Aspect  `json:"revised,omitempty"`
	RevisedBy time.Time `json:"revisedBy,omitzero"`
	// Lost holds the unstated resources and devices that nodes once had and have no more.
	Lost *NodeSpec `json:"lost,omitempty"`
	// Newest is when the newest node that has taught anything was created.
	Newest time.Time `json:"newest,omitzero"`
	// ConfirmedAt is when a new node last bore out all the ways in which Seen falls short of what was stated or lost.
	ConfirmedAt time.Time `json:"confirmedAt,omitzero"`
	// Sources says which node taught what, the oldest lesson first.
	Sources []Source `json:"sources,omitempty"`
	// Zones holds the zones that nodes have been in, each with the labels that go with it.
	Zones map[string]map[string]string `json:"zones,omitempty"`
}

// Source is a node that taught something.
type Source struct {
	Node string    `json:"node"`
	Time time.Time `json:"time"`
	// Aspects is empty for the first node, which stands for all that no later one has revised.
	Aspects []Aspect `json:"aspects,omitempty"`
}
