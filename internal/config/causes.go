package config

import (
	"cmp"
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plimsoll-autoscaler/plimsoll/internal/amount"
)

// The causes for which a working node is drained, as budgets, reports and metrics name them.
const (
	CauseRequest     = "request"
	CauseMaintenance = "maintenance"
	CauseRepair      = "repair"
	CauseDrift       = "drift"
	CauseAge         = "age"
	CausePreferred   = "preferred"
	CauseCheaper     = "cheaper"
	CauseUnneeded    = "unneeded"
)

// CauseInterruption is for a node that is about to be lost. No budget holds it.
const CauseInterruption = "interruption"

// Budget limits the drains of some causes in some groups. None holds back a node that is dead or about to be lost.
type Budget struct {
	// Causes lists some of request, maintenance, repair, drift, age, preferred, cheaper and unneeded. The default is all of them.
	Causes []string `json:"causes,omitempty"`
	// Match is a group ID, in which * stands for any text. The default is every group.
	Match string `json:"match,omitempty"`
	// MaxDrains is how many such nodes may be drained at once, empty or not: a count, or a percentage of the matching groups' nodes.
	MaxDrains *amount.Amount `json:"maxDrains,omitempty"`
	// QuietHours are times in which no such drain starts.
	QuietHours []QuietHours `json:"quietHours,omitempty"`
}

// Matches reports whether the budget applies to a group.
func (b Budget) Matches(id string) bool { return b.Match == "" || Group{Match: b.Match}.Matches(id) }

func (b Budget) validate() error {
	if b.MaxDrains == nil && len(b.QuietHours) == 0 {
		return errors.New("maxDrains or quietHours is required")
	}
	return cmp.Or(
		someOf("causes", b.Causes, CauseRequest, CauseMaintenance, CauseRepair, CauseDrift, CauseAge, CausePreferred, CauseCheaper, CauseUnneeded),
		each("quietHours", b.QuietHours, QuietHours.validate),
	)
}

// Repair is a node condition that calls for a new node.
type Repair struct {
	// Condition is the condition's type, such as KernelDeadlock.
	Condition string `json:"condition"`
	// Status is the one that is bad: "True", "False" or "Unknown".
	Status string `json:"status"`
	// After is how long the condition may last.
	After metav1.Duration `json:"after"`
}

func (r Repair) validate() error {
	switch r.Condition {
	case "":
		return errors.New("condition is required")
	case "Ready":
		return errors.New("condition cannot be Ready; unreadyAfter sets that wait")
	}
	return cmp.Or(oneOf("status", r.Status, "True", "False", "Unknown"), allPositive(map[string]*metav1.Duration{"after": &r.After}))
}

// What a deadline can be set to override.
const (
	OverrideDisruptionBudget = "disruptionBudget"
	OverrideSafeToEvict      = "safeToEvict"
)

// DeadlineOverride lets a cause's deadline come before what would keep a pod on its node.
type DeadlineOverride struct {
	// Cause is age, from when a node reaches its maxAge, or interruption, from half-way through its notice.
	Cause string `json:"cause"`
	// Match is a group ID, in which * stands for any text. The default is every group.
	Match string `json:"match,omitempty"`
	// Override lists disruptionBudget, safeToEvict or both. The latter stands for every annotation by which a pod forbids its eviction.
	Override []string `json:"override"`
}

// Matches reports whether the override applies to a group.
func (o DeadlineOverride) Matches(id string) bool {
	return o.Match == "" || Group{Match: o.Match}.Matches(id)
}

func (o DeadlineOverride) validate() error {
	if len(o.Override) == 0 {
		return errors.New("override must list " + OverrideDisruptionBudget + ", " + OverrideSafeToEvict + " or both")
	}
	return cmp.Or(someOf("override", o.Override, OverrideDisruptionBudget, OverrideSafeToEvict), oneOf("cause", o.Cause, CauseAge, CauseInterruption))
}
