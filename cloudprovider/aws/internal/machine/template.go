package machine

import (
	"cmp"
	"maps"
	"regexp"
	"strconv"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
)

// The figures are those of EKS's images with the VPC CNI, or guesses on the low side. A group's first node corrects them.
const (
	memoryAfterKernel = 0.925
	armKernelMiB      = 64
	evictionMiB       = 100
	defaultDiskGiB    = 20
	diskAfterEviction = 0.88
	kubeletMaxPods    = 110
)

// Quantity matches the amounts of a resource that a user may state.
var Quantity = regexp.MustCompile(`^\d{1,18}(\.\d{1,9})?([KMGTPE]i|[mkMGTPE]|e\d)?$`)

// Machine is one kind of instance that may be launched.
type Machine struct {
	Type   Type
	Launch Launch
	// Managed is set in an EKS managed node group.
	Managed bool
	Windows bool
}

// Template describes a node that could be any of the machines: it has the least of each resource, and the labels that all share.
func Template(machines []Machine) *cloudprovider.NodeTemplate {
	labels, least := machines[0].labels(), machines[0].allocatable()
	for _, m := range machines[1:] {
		otherLabels, other := m.labels(), m.allocatable()
		maps.DeleteFunc(labels, func(key, value string) bool { return otherLabels[key] != value })
		for name := range least {
			least[name] = min(least[name], other[name])
		}
	}
	units := map[string]string{"cpu": "m", "memory": "Mi", "ephemeral-storage": "Mi"}
	template := &cloudprovider.NodeTemplate{Labels: labels, Allocatable: map[string]string{}}
	for name, amount := range least {
		if amount > 0 {
			template.Allocatable[name] = strconv.Itoa(amount) + units[name]
		}
	}
	return template
}

func (m Machine) labels() map[string]string {
	if m.Type.Name == "" {
		return map[string]string{}
	}
	return map[string]string{"kubernetes.io/arch": m.Type.Arch, "node.kubernetes.io/instance-type": m.Type.Name}
}

func (m Machine) allocatable() map[string]int {
	cpus, pods := cmp.Or(m.Launch.CPUs, m.Type.CPUs), m.pods()
	// Some images reserve memory for as many pods as the interfaces allow, whatever the limit.
	memory := int(float64(m.Type.MemoryMiB)*memoryAfterKernel) - 255 - 11*max(pods, m.addressablePods()) - evictionMiB
	if m.Type.Arch == "arm64" {
		memory -= armKernelMiB
	}
	// Of the first core 6% is reserved, of the second 1%, of the next two 0.5%, and of the rest 0.25%.
	reserved := 60 + 10*min(max(cpus-1, 0), 1) + 5*min(max(cpus-2, 0), 2) + (25*max(cpus-4, 0)+9)/10
	return map[string]int{
		"cpu": 1000*cpus - reserved, "memory": memory, "pods": pods, "ephemeral-storage": int(float64(m.diskGiB()-1) * 1024 * diskAfterEviction),
		// A node that never advertises a stated accelerator counts as failed. So only the kind that Cluster Autoscaler expects too is stated unasked.
		"nvidia.com/gpu": m.Type.NvidiaGPUs,
	}
}

// addressablePods gives each interface's spare addresses to pods, and adds the two that use the host's network.
func (m Machine) addressablePods() int {
	if m.Type.Interfaces == 0 {
		return 0
	}
	if m.Windows {
		// Its pods share the first interface.
		return m.Type.Addresses - 1
	}
	return m.Type.Interfaces*(m.Type.Addresses-1) + 2
}

func (m Machine) pods() int {
	pods := cmp.Or(m.addressablePods(), kubeletMaxPods)
	switch {
	case m.Launch.MaxPods > 0:
		return m.Launch.MaxPods
	case !m.Managed:
		return pods
	case m.Type.CPUs < 30:
		return min(pods, kubeletMaxPods)
	}
	return min(pods, 250)
}

// diskGiB is the size of the root volume. Bottlerocket has a tiny one, and keeps pods' data on the next.
func (m Machine) diskGiB() int {
	root := cmp.Or(m.Launch.Disks["/dev/xvda"], m.Launch.Disks["/dev/sda1"])
	if root < 8 {
		return cmp.Or(m.Launch.Disks["/dev/xvdb"], defaultDiskGiB)
	}
	return root
}
