package stored

import "time"

// Phase is how far a command has come.
type Phase string

// A command that orders nothing goes from Proposed to Draining.
const (
	Proposed Phase = "proposed"
	// Ordering lasts until the groups show the order for the replacements.
	Ordering Phase = "ordering"
	Ordered  Phase = "ordered"
	// Draining is set once a plan has listed the drain, whose turn later plans then do not give to another node.
	Draining Phase = "draining"
)

// The names of the causes that remove nodes for a saving.
const (
	CauseUnneeded = "unneeded"
	CauseCheaper  = "cheaper"
)

// Command is some nodes that are meant to go, and why.
type Command struct {
	Cause string    `json:"cause"`
	Nodes []NodeRef `json:"nodes"`
	Phase Phase     `json:"phase"`
	// Since is when it was first proposed.
	Since time.Time `json:"since"`
	// Evictions is the number of pods that were last found to move.
	Evictions int `json:"evictions,omitempty"`
	// Finishing names a pod that runs to completion. The node is only marked until none is left.
	Finishing string `json:"finishing,omitempty"`
	// With describes the replacements, and Saving is by the hour.
	With   string  `json:"with,omitempty"`
	Saving float64 `json:"saving,omitempty"`
	// TopUps counts the further orders that new pods have made necessary since the first.
	TopUps int `json:"topUps,omitempty"`
	// Demand and Load are the cluster's at the first order.
	Demand uint64  `json:"demand,omitempty"`
	Load   float64 `json:"load,omitempty"`
}

// NodeRef names a node. With no UID, any node of that name will do.
type NodeRef struct {
	Name string `json:"name"`
	UID  string `json:"uid,omitempty"`
}

// Shrink is a group's latest run of drains.
type Shrink struct {
	// RemovedAt is when a drain was last under way. Open is set while an order would be its doing.
	RemovedAt time.Time `json:"removedAt"`
	Open      bool      `json:"open,omitempty"`
	// Evicted is set if any of the drains has moved a pod.
	Evicted bool `json:"evicted,omitempty"`
	// Gains holds what each of the drains saves an hour, by node.
	Gains map[string]float64 `json:"gains,omitempty"`
	// Before is the demand as the drains began: the workloads that lost pods, and those for which room was reserved.
	Before Evidence `json:"before,omitzero"`
}
