// Package config is the backend's config file.
package config

import (
	"cmp"
	"path"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plimsoll-autoscaler/plimsoll/internal/amount"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrule"
)

// Planning steers node decisions. A change takes effect without a restart.
type Planning struct {
	// UnneededAfter is how long a node must be unneeded before it is removed or replaced.
	UnneededAfter metav1.Duration `json:"unneededAfter"`
	// ProvisionTimeout is how long an ordered node may take to become ready.
	ProvisionTimeout metav1.Duration `json:"provisionTimeout"`
	// UnreadyAfter is how long a node may be unready before it is replaced. The default is twice unneededAfter, up to 20m, and at least a third of provisionTimeout.
	UnreadyAfter *metav1.Duration `json:"unreadyAfter,omitempty"`
	// SettleTimeout is how long a Ready node may lack a label or have an unexpected taint and still count as starting. The default is a third of provisionTimeout.
	SettleTimeout *metav1.Duration `json:"settleTimeout,omitempty"`
	// Backoff is how long a group is passed over after its first failure. It doubles up to six times as long. The default is a third of provisionTimeout.
	Backoff *metav1.Duration `json:"backoff,omitempty"`
	// BurstHold is how long a Ready node may be kept empty while the other nodes of a mixed burst arrive. The default is 15s, the most 45s, and 0s turns steering off.
	BurstHold *metav1.Duration `json:"burstHold,omitempty"`
	// SchedulerNames lists the schedulers that follow the default scheduler's rules.
	SchedulerNames []string `json:"schedulerNames,omitempty"`
	// StartupTaints lists taint keys, beyond the well-known ones, that a node sheds once it has started.
	StartupTaints []string `json:"startupTaints,omitempty"`
	// ExpendableBelow is the priority under which pods neither get a node nor keep one.
	ExpendableBelow int32 `json:"expendableBelow"`
	// Limits caps the whole cluster, nodes on their way and nodes of no group included.
	Limits Limits `json:"limits"`
	// Removal steers drains.
	Removal Removal `json:"removal"`
	// Groups holds settings by group. Every entry that matches applies, and later ones win.
	Groups []Group `json:"groups,omitempty"`
}

// Limits caps some nodes. An absent limit is no limit.
type Limits struct {
	// Nodes caps the number of nodes.
	Nodes *int `json:"nodes,omitempty"`
	// Resources caps the sum of allocatable by resource name, such as cpu, memory or nvidia.com/gpu.
	Resources map[string]resource.Quantity `json:"resources,omitempty"`
	// Devices caps the number of DRA devices by driver.
	Devices map[string]int `json:"devices,omitempty"`
}

// Removal steers drains.
type Removal struct {
	// MaxDrains is how many nodes may be losing pods at once: a count, or a percentage of all nodes.
	MaxDrains amount.Amount `json:"maxDrains"`
	// MinSavingPercent is how much of their price a replacement of nodes must save. The default is 5, and 0.1 more for each pod moved off each node.
	MinSavingPercent *float64 `json:"minSavingPercent,omitempty"`
	// QuietHours are times in which no drain that evicts pods from a working node starts.
	QuietHours []QuietHours `json:"quietHours,omitempty"`
	// EvictCustomControllerPods trusts custom controllers to create evicted pods again.
	EvictCustomControllerPods bool `json:"evictCustomControllerPods,omitempty"`
	// EvictLocalStoragePods lets pods be evicted although they have emptyDir or hostPath volumes, whose data is then lost.
	EvictLocalStoragePods bool `json:"evictLocalStoragePods,omitempty"`
	// SurgeBeforeEvict moves a Deployment's pod whose disruption budget allows no eviction by starting a second copy first.
	// A pod's annotation plimsoll.dev/surge-before-evict overrides it.
	SurgeBeforeEvict bool `json:"surgeBeforeEvict,omitempty"`
	// LoadBalancerWait is how long a node is excluded from load balancers before it is deleted.
	// The default is a twentieth of unneededAfter, and at most 1m.
	LoadBalancerWait *metav1.Duration `json:"loadBalancerWait,omitempty"`
	// Budgets are further limits, each for some causes and some groups. All that match a drain hold.
	Budgets []Budget `json:"budgets,omitempty"`
	// DeadlineOverrides let a deadline come before disruption budgets or safe-to-evict=false. The controller needs --allow-overrides too.
	DeadlineOverrides []DeadlineOverride `json:"deadlineOverrides,omitempty"`
	// InterruptionTaints lists taint keys, beyond the well-known ones, which say that a node is about to be lost.
	InterruptionTaints []string `json:"interruptionTaints,omitempty"`
	// Repair lists the node conditions for which a Ready node is replaced.
	Repair []Repair `json:"repair,omitempty"`
}

// QuietHours is a recurring stretch of time.
type QuietHours struct {
	// Start is a five-field cron expression.
	Start string `json:"start"`
	// Duration is how long each stretch lasts.
	Duration metav1.Duration `json:"duration"`
	// TimeZone is an IANA name such as Europe/Oslo. The default is UTC.
	TimeZone string `json:"timeZone,omitempty"`
}

// Mode is how much Plimsoll may do to a group.
type Mode string

// The modes, from the most careful.
const (
	ModeObserve     Mode = "Observe"
	ModeGrowOnly    Mode = "GrowOnly"
	ModeRemoveEmpty Mode = "RemoveEmpty"
	ModeFull        Mode = "Full"
)

// Group holds the settings of the groups that it matches.
type Group struct {
	// Match is a group ID, in which * stands for any text.
	Match string `json:"match"`
	// Mode is Observe, GrowOnly, RemoveEmpty or Full, which is the default.
	Mode Mode `json:"mode,omitempty"`
	// Priority ranks groups ahead of price: a pod gets a node from the highest that can serve it. The default is 0.
	Priority *int32 `json:"priority,omitempty"`
	// HourlyPrice replaces the provider's price of one node. In a catalogue it is only for the offerings that have none.
	HourlyPrice *float64 `json:"hourlyPrice,omitempty"`
	// Requirements narrow a catalogue to the offerings whose labels meet them all. Those of every entry that matches hold.
	Requirements []Requirement `json:"requirements,omitempty"`
	// Prices correct the provider's prices by label. The last one that picks an offering wins.
	Prices []Price `json:"prices,omitempty"`
	// Limits caps the groups that this entry matches, taken together.
	Limits *Limits `json:"limits,omitempty"`
	// Headroom is spare room, in nodes: a count, or a percentage of the group's nodes in use. It may be spread over several nodes.
	Headroom *amount.Amount `json:"headroom,omitempty"`
	// BootTime is how far ahead of a schedule's rise to order, until a boot has been timed. The default is 5m.
	BootTime *metav1.Duration `json:"bootTime,omitempty"`
	// UnneededAfter replaces the cluster's, for the group's nodes.
	UnneededAfter *metav1.Duration `json:"unneededAfter,omitempty"`
	// ProvisionTimeout replaces the cluster's, for the group's nodes.
	ProvisionTimeout *metav1.Duration `json:"provisionTimeout,omitempty"`
	// UnreadyAfter replaces the cluster's, for the group's nodes.
	UnreadyAfter *metav1.Duration `json:"unreadyAfter,omitempty"`
	// SettleTimeout replaces the cluster's, for the group's nodes.
	SettleTimeout *metav1.Duration `json:"settleTimeout,omitempty"`
	// Backoff replaces the cluster's, for the group.
	Backoff *metav1.Duration `json:"backoff,omitempty"`
	// MaxAge is the age by which a node should have been replaced. Each starts at its own moment, from 80% to 90% of it. The default, 0s, is no limit.
	MaxAge *metav1.Duration `json:"maxAge,omitempty"`
	// ReplaceDrifted replaces the nodes that differ from what the group would launch now. By default they are only reported.
	ReplaceDrifted *bool `json:"replaceDrifted,omitempty"`
	// DrainAtMaximum lets a group at its maximum replace one node at a time by draining it first. Its pods then wait for the new node.
	DrainAtMaximum *bool `json:"drainAtMaximum,omitempty"`
	// Template states what the provider's template lacks. Real nodes correct it.
	Template *Template `json:"template,omitempty"`
}

// Template adds to a provider's description of a new node.
type Template struct {
	// Labels are added to the node's labels.
	Labels map[string]string `json:"labels,omitempty"`
	// Taints are added to the node's taints.
	Taints []Taint `json:"taints,omitempty"`
	// Allocatable holds quantities by resource name.
	Allocatable map[string]resource.Quantity `json:"allocatable,omitempty"`
	// Devices are the DRA devices that each node publishes.
	Devices []DeviceSet `json:"devices,omitempty"`
	// AttachLimits holds the most volumes that a node can attach, by CSI driver.
	AttachLimits map[string]int32 `json:"attachLimits,omitempty"`
	// Zones lists the zones among which the cloud places the group's new nodes. Without it they are learned.
	Zones []string `json:"zones,omitempty"`
}

// Taint is a node taint.
type Taint struct {
	// Key is the taint's key.
	Key string `json:"key"`
	// Value is the taint's value.
	Value string `json:"value,omitempty"`
	// Effect is NoSchedule, PreferNoSchedule or NoExecute.
	Effect string `json:"effect"`
}

// DeviceSet is a number of identical DRA devices.
type DeviceSet struct {
	// Driver is the DRA driver's name.
	Driver string `json:"driver"`
	// Count is the number of devices on each node.
	Count int32 `json:"count"`
	// Attributes are each device's string attributes.
	Attributes map[string]string `json:"attributes,omitempty"`
	// Capacity holds each device's quantities.
	Capacity map[string]resource.Quantity `json:"capacity,omitempty"`
}

// DefaultPlanning returns the settings of an empty config file.
func DefaultPlanning() Planning {
	return Planning{
		UnneededAfter:    metav1.Duration{Duration: 10 * time.Minute},
		ProvisionTimeout: metav1.Duration{Duration: 15 * time.Minute},
		SchedulerNames:   []string{"default-scheduler"},
		ExpendableBelow:  -10,
		Removal:          Removal{MaxDrains: drainrule.DefaultMaxDrains},
	}
}

// ForGroup merges the entries that match a group.
func (p *Planning) ForGroup(id string) Group {
	merged := Group{Match: id, Mode: ModeFull}
	for _, entry := range p.Groups {
		if !entry.Matches(id) {
			continue
		}
		merged.Mode = cmp.Or(entry.Mode, merged.Mode)
		merged.Priority = cmp.Or(entry.Priority, merged.Priority)
		merged.HourlyPrice = cmp.Or(entry.HourlyPrice, merged.HourlyPrice)
		merged.Headroom = cmp.Or(entry.Headroom, merged.Headroom)
		merged.BootTime = cmp.Or(entry.BootTime, merged.BootTime)
		merged.UnneededAfter = cmp.Or(entry.UnneededAfter, merged.UnneededAfter)
		merged.ProvisionTimeout = cmp.Or(entry.ProvisionTimeout, merged.ProvisionTimeout)
		merged.UnreadyAfter = cmp.Or(entry.UnreadyAfter, merged.UnreadyAfter)
		merged.SettleTimeout = cmp.Or(entry.SettleTimeout, merged.SettleTimeout)
		merged.Backoff = cmp.Or(entry.Backoff, merged.Backoff)
		merged.MaxAge = cmp.Or(entry.MaxAge, merged.MaxAge)
		merged.ReplaceDrifted = cmp.Or(entry.ReplaceDrifted, merged.ReplaceDrifted)
		merged.DrainAtMaximum = cmp.Or(entry.DrainAtMaximum, merged.DrainAtMaximum)
		merged.Template = cmp.Or(entry.Template, merged.Template)
		merged.Requirements = append(merged.Requirements, entry.Requirements...)
		merged.Prices = append(merged.Prices, entry.Prices...)
	}
	return merged
}

// globText leaves * as the only special character, and lets it span the slashes in group IDs.
var globText = strings.NewReplacer("/", "\x00", `\`, `\\`, "?", `\?`, "[", `\[`)

// Matches reports whether the entry applies to a group.
func (g Group) Matches(id string) bool {
	matched, _ := path.Match(globText.Replace(g.Match), strings.ReplaceAll(id, "/", "\x00"))
	return matched
}
