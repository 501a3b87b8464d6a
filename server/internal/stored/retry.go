package stored

import "time"

// Action is something that can fail. Each has its own kind of scope.
type Action string

// The actions, and their scopes.
const (
	// Grow is raising a group's target, and Cancel lowering it.
	Grow   Action = "grow"
	Cancel Action = "cancel"
	// GrowZone is getting a node in one zone of a group.
	GrowZone Action = "growZone"
	// Launch is getting a node of one offering of a group. Boot is having any of a group's instances become a node of use.
	Launch Action = "launch"
	Boot   Action = "boot"
	// Place is finding room that the scheduler agrees with for a class of pods.
	Place Action = "place"
	// Remove is draining a node, or deleting an instance that has none.
	Remove Action = "remove"
	// Replace is ordering cheaper nodes for a node's pods.
	Replace Action = "replace"
	// ShrinkGroup is moving the pods off any node of a group without having to order it again.
	// ShrinkEmpty is the same for the nodes that have no pod to move.
	ShrinkGroup Action = "shrink"
	ShrinkEmpty Action = "shrinkEmpty"
	// Mark is finding a node unneeded or replaceable, and having that hold.
	Mark Action = "mark"
	// Rotate is replacing a node for a cause other than its price, and RotateGroup any node of a group.
	Rotate      Action = "rotate"
	RotateGroup Action = "rotateGroup"
	// Cure is getting nodes of a group to which a cause does not apply. Its scope is the cause, a slash and the group.
	Cure Action = "cure"
	// Prefer is getting nodes of a group that outranks others. Time is that of its first failure in a spell, and Until of its last.
	Prefer Action = "prefer"
)

// Retry is the failures in a row of one action in one scope.
type Retry struct {
	Action Action `json:"action"`
	Scope  string `json:"scope"`
	Count  int    `json:"count,omitempty"`
	// Time is that of the last failure. The action is barred until Until, and the record is dropped at Expires.
	Time    time.Time `json:"time,omitzero"`
	Until   time.Time `json:"until,omitzero"`
	Expires time.Time `json:"expires,omitzero"`
	Message string    `json:"message,omitempty"`
	Remedy  string    `json:"remedy,omitempty"`
	// Node is the node that showed it, if the scope does not say.
	Node string `json:"node,omitempty"`
	// Under is set if the failure holds only for as long as that demand does.
	Under *Evidence `json:"under,omitempty"`
}

// Evidence is the demand under which something was tried.
type Evidence struct {
	// Workloads holds the digests of those concerned, by key. A group's headroom has the empty key and no digest.
	Workloads map[string]uint64 `json:"workloads,omitempty"`
	// Demand and Load are the whole cluster's. NodeSize is that of one of the nodes concerned.
	Demand   uint64    `json:"demand,omitempty"`
	Load     float64   `json:"load,omitempty"`
	NodeSize float64   `json:"nodeSize,omitempty"`
	Time     time.Time `json:"time,omitzero"`
}
