package stored

import (
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/internal/amount"
)

// Memory is all that a planner remembers. A snapshot holds the whole, and a note the lessons.
type Memory struct {
	Lessons Lessons `json:"lessons"`
	Timers  Timers  `json:"timers"`
}

// Lessons is what a restart should not lose.
type Lessons struct {
	Groups map[string]GroupLessons `json:"groups,omitempty"`
	// ZoneLabels are the other names of the zone label that nodes have shown.
	ZoneLabels []string `json:"zoneLabels,omitempty"`
	// Lapsed holds the workloads whose missing replicas did not come.
	Lapsed map[string]Shortfall `json:"lapsed,omitempty"`
	// Consumed holds, by the UID of a booked ProvisioningRequest, how many pods of each of its sets have come.
	Consumed map[string][]int `json:"consumed,omitempty"`
	// Retries holds the failures that hold back orders.
	Retries []Retry `json:"retries,omitempty"`
	// Commands holds those for which nodes have been ordered.
	Commands []Command `json:"commands,omitempty"`
}

// Timers is the rest. Losing it can only delay or repeat something.
type Timers struct {
	DrainLimit *amount.Amount         `json:"drainLimit,omitempty"`
	Groups     map[string]GroupTimers `json:"groups,omitempty"`
	Orders     map[string]Order       `json:"orders,omitempty"`
	// Started holds the young nodes that have been seen fully up, by name.
	Started map[string]bool `json:"started,omitempty"`
	// Ending holds the nodes that are about to be lost, by name, and since when.
	Ending map[string]time.Time `json:"ending,omitempty"`
	// Doubted holds the classes that are pending although they seem to fit, and since when.
	Doubted map[string]time.Time `json:"doubted,omitempty"`
	// Shortfalls holds the workloads that lack replicas.
	Shortfalls map[string]Shortfall `json:"shortfalls,omitempty"`
	Retries    []Retry              `json:"retries,omitempty"`
	// SteadySince is when demand last changed, or last had nodes ordered.
	SteadySince time.Time `json:"steadySince,omitzero"`
	// LastBurst is when many pods were last seen waiting for nodes, while some of them still wait.
	LastBurst time.Time `json:"lastBurst,omitzero"`
	Landing   Landing   `json:"landing,omitzero"`
	// Commands holds them all, and so outranks the lessons' list.
	Commands []Command `json:"commands,omitempty"`
	// ReplacingSince is when the earliest replacement began whose pods have yet to move.
	ReplacingSince time.Time `json:"replacingSince,omitzero"`
	// Evicted holds the classes and workloads whose pods drains have evicted lately.
	Evicted map[string]Span `json:"evicted,omitempty"`
	// Excused holds the draining nodes, by name, whose pods wait for the Node to be deleted, and until when.
	Excused map[string]time.Time `json:"excused,omitempty"`
	// Shrinks holds the groups that have just lost nodes. Demand is the digest of all demand, as last seen.
	Shrinks map[string]Shrink `json:"shrinks,omitempty"`
	Demand  uint64            `json:"demand,omitempty"`
}

// Landing is where a burst stands whose nodes have been ordered.
type Landing struct {
	// Awaited is set if many pods waited for nodes on their way in the last pass. Pending is all that waited.
	Awaited bool `json:"awaited,omitempty"`
	Pending int  `json:"pending,omitempty"`
	// Since is when nodes began to be held or pods to land, and Progress when either was last seen. Both are zero after a pause.
	Since    time.Time `json:"since,omitzero"`
	Progress time.Time `json:"progress,omitzero"`
	// Nodes counts those that were there or on their way just before Since.
	Nodes int `json:"nodes,omitempty"`
	// Listed holds the nodes that are to be held and are not yet, by provider ID, and since when each has been up.
	Listed map[string]time.Time `json:"listed,omitempty"`
	// HeldSince is since when some node has been held.
	HeldSince time.Time `json:"heldSince,omitzero"`
	// ToppedUp is when the last nodes of an order were released, and what they would leave over was ordered.
	ToppedUp time.Time `json:"toppedUp,omitzero"`
}

// Span is a stretch of time.
type Span struct {
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
}

// GroupLessons is what has been learned of one group.
type GroupLessons struct {
	Template
	BootTime time.Duration `json:"bootTime,omitempty"`
	// Refused is the time of the last refused write that has been counted.
	Refused time.Time `json:"refused,omitzero"`
	// Unanswered is set if the last failure is an order that got no answer and did not show. It holds the target then.
	Unanswered *int `json:"unanswered,omitempty"`
	// ZoneOrders is set for a group that spans zones.
	ZoneOrders map[string]ZoneOrder `json:"zoneOrders,omitempty"`
	// Types holds what nodes have taught of a catalogue, by instance type.
	Types map[string]*Template `json:"types,omitempty"`
	// Dropped holds the last prices of the offerings that have left the catalogue and still have instances.
	Dropped map[string]float64 `json:"dropped,omitempty"`
}

// ZoneOrder is where one zone of a group stands.
type ZoneOrder struct {
	// Registered is the zone's nodes, as last counted.
	Registered int `json:"registered,omitempty"`
	// Needed counts the nodes on their way whose pods can run only there.
	Needed int `json:"needed,omitempty"`
}

// GroupTimers times a group's nodes to come.
type GroupTimers struct {
	// Awaited holds the instances that have no working node yet.
	Awaited map[string]Awaited `json:"awaited,omitempty"`
	// Instances and Unfulfilled are the instances and the part of the target that has none, as last seen.
	Instances   int `json:"built,omitempty"`
	Unfulfilled int `json:"unbuilt,omitempty"`
	// UnfulfilledSince is when that part last saw progress, and Expired how much of it is past the timeout.
	UnfulfilledSince time.Time `json:"unbuiltSince,omitzero"`
	Expired          int       `json:"expired,omitempty"`
	// Excess is by how many the instances outnumbered the target, as last seen.
	Excess int `json:"excess,omitempty"`
	// CancelAfter holds back lowering the target while the list may be stale.
	CancelAfter time.Time `json:"cancelAfter,omitzero"`
	// Shortages holds when each shortage that states no time was first seen, by a digest of its scope.
	Shortages map[uint64]time.Time `json:"shortages,omitempty"`
}

// Awaited is an instance that has no working node yet.
type Awaited struct {
	// Since is when it was first seen so. Deletion counts from here, so a restart can only delay it.
	Since time.Time `json:"since"`
	// Untimed is set if it was ordered well before then, so that it tells nothing of boot times.
	Untimed bool `json:"untimed,omitempty"`
	// Blamed is set once its failure has been held against its group.
	Blamed bool `json:"blamed,omitempty"`
	// Outside is set while the target seems not to count it, as with a machine on standby.
	Outside bool `json:"outside,omitempty"`
}

// Order is what the last pass meant a group's empty nodes for.
type Order struct {
	// SurplusSince is since when no pod has needed some of the unfulfilled target.
	SurplusSince time.Time `json:"surplusSince,omitzero"`
	// Layouts holds the pods meant for each node, the oldest node first.
	Layouts [][]PodCount `json:"layouts,omitempty"`
	// Zones holds the zone of each layout, if the group spans several.
	Zones []string `json:"zones,omitempty"`
	// Offerings holds the offering of each layout, if the group has a catalogue.
	Offerings []string `json:"offerings,omitempty"`
}

// PodCount is a number of pods that need the same room, which Need is a digest of.
type PodCount struct {
	Need  uint64 `json:"need,string"`
	Count int    `json:"count"`
}

// Shortfall is a workload that has fewer pods than its spec asks for.
type Shortfall struct {
	// Replicas and Template are the spec's. A change to either starts the record over.
	Replicas int    `json:"replicas"`
	Template string `json:"template,omitempty"`
	// Progress is the most that the workload has had of pods created plus pods bound, which it reached at Since.
	Progress int       `json:"progress,omitempty"`
	Since    time.Time `json:"since"`
	// Lapsed is set once no pod has come for too long. From then on no replica is expected.
	Lapsed bool `json:"lapsed,omitempty"`
}
