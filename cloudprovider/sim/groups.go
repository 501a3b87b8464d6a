package sim

import (
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
)

// GroupLabel is the label that names the group on the nodes of DefaultGroups.
const GroupLabel = "sim.plimsoll.dev/group"

// Group describes a simulated group. Its instances are named after it, as in general-1, with
// provider IDs such as sim://general-1.
type Group struct {
	ID      string
	MinSize int
	MaxSize int
	// InitialSize is the number of instances that are running from the start.
	InitialSize int
	HourlyPrice *float64
	Template    *cloudprovider.NodeTemplate
	// Catalogue, if set, has the group grow by launches. Its initial instances are of the first offering.
	Catalogue *cloudprovider.Catalogue
	// BootDelay is how long a new instance takes to run.
	BootDelay time.Duration
	Faults    Faults
}

// Faults are the ways in which a group can misbehave. The zero value has none.
type Faults struct {
	// StockOut accepts orders, whose instances then fail with ErrOutOfCapacity.
	StockOut bool
	// Quota refuses orders with ErrQuota.
	Quota bool
	// NeverRegisters accepts orders, whose instances never finish booting.
	NeverRegisters bool
	// NeverDelivers raises the target and creates no instance.
	NeverDelivers bool
	// LostReplies is the number of coming writes that take effect and then fail with ErrOutcomeUnknown.
	LostReplies int
	// TimesOut makes writes do nothing until their context ends.
	TimesOut bool
	// Unreadable lists the group with an error.
	Unreadable bool
	// ReadLag is how long a write stays hidden from reads.
	ReadLag time.Duration
	// DeletionDelay is how long a deleted instance stays listed.
	DeletionDelay time.Duration
}

// DefaultGroups returns three priced groups: general, which starts with two instances, and large and gpu, which start empty.
func DefaultGroups() []Group {
	gpu := template("gpu", "8", "32Gi")
	gpu.Allocatable["nvidia.com/gpu"] = "1"
	gpu.Taints = []cloudprovider.Taint{{Key: "nvidia.com/gpu", Value: "present", Effect: "NoSchedule"}}
	return []Group{
		{ID: "general", MinSize: 1, MaxSize: 20, InitialSize: 2, HourlyPrice: new(0.20), Template: template("general", "4", "16Gi"), BootDelay: 3 * time.Second},
		{ID: "large", MaxSize: 10, HourlyPrice: new(0.70), Template: template("large", "16", "64Gi"), BootDelay: 5 * time.Second},
		{ID: "gpu", MaxSize: 4, HourlyPrice: new(1.20), Template: gpu, BootDelay: 8 * time.Second},
	}
}

func template(group, cpu, memory string) *cloudprovider.NodeTemplate {
	return &cloudprovider.NodeTemplate{
		Labels:      map[string]string{GroupLabel: group, "kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64"},
		Allocatable: map[string]string{"cpu": cpu, "memory": memory, "ephemeral-storage": "100Gi", "pods": "110"},
	}
}
