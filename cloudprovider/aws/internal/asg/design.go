package asg

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/aws/internal/failure"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/aws/internal/machine"
)

const (
	templateTags = TagPrefix + "node-template/"
	osLabel      = "kubernetes.io/os"
)

// design is what a group launches.
type design struct {
	template *cloudprovider.NodeTemplate
	machines []machine.Machine
	zones    []string
	mix      *types.MixedInstancesPolicy
	// updating is set while EKS replaces the group's nodes.
	updating bool
}

func (g *Groups) design(ctx context.Context, r reading) (d design, err error) {
	var managed nodegroup
	name := nodegroupName{cluster: r.tags["eks:cluster-name"], name: r.tags["eks:nodegroup-name"]}
	isManaged := name.cluster != "" && name.name != ""
	if isManaged {
		if managed, err = g.nodegroups.Get(ctx, name); err != nil {
			return d, err
		}
	}
	d = design{zones: slices.Sorted(slices.Values(r.AvailabilityZones)), mix: r.MixedInstancesPolicy, updating: managed.updating}
	choices := overrides(r)
	if len(choices) == 0 {
		choices = []types.LaunchTemplateOverrides{{}}
	}
	for _, choice := range choices {
		m, err := g.machine(ctx, r, choice)
		if err != nil {
			return d, err
		}
		m.Managed = isManaged
		d.machines = append(d.machines, m)
	}
	t := machine.Template(d.machines)
	t.Labels[osLabel], t.Labels["topology.kubernetes.io/region"] = "linux", g.SDK.Region
	if len(d.zones) > 0 {
		// The planner adds the CSI drivers' names for the zone, as far as the cluster's nodes have them.
		t.Labels["topology.kubernetes.io/zone"] = d.zones[0]
	}
	if len(d.zones) > 1 {
		t.Zones = d.zones
	}
	// EKS does not copy a node group's tags to its Auto Scaling group.
	for _, tags := range []map[string]string{managed.tags, r.tags} {
		if err := applyTags(t, tags); err != nil {
			return d, err
		}
	}
	maps.Copy(t.Labels, managed.labels)
	for _, taint := range managed.taints {
		setTaint(t, taint)
	}
	d.template = t
	return d, nil
}

func overrides(r reading) []types.LaunchTemplateOverrides {
	return machine.OrZero(machine.OrZero(r.MixedInstancesPolicy).LaunchTemplate).Overrides
}

func (g *Groups) machine(ctx context.Context, r reading, choice types.LaunchTemplateOverrides) (m machine.Machine, err error) {
	mixed := machine.OrZero(machine.OrZero(r.MixedInstancesPolicy).LaunchTemplate).LaunchTemplateSpecification
	switch template := cmp.Or(choice.LaunchTemplateSpecification, mixed, r.LaunchTemplate); {
	case template != nil:
		m.Launch, err = g.Machines.Templates.Get(ctx, machine.TemplateVersion{
			ID: aws.ToString(template.LaunchTemplateId), Name: aws.ToString(template.LaunchTemplateName), Version: cmp.Or(aws.ToString(template.Version), "$Default"),
		})
	case aws.ToString(r.LaunchConfigurationName) != "":
		m.Launch, err = g.configurations.Get(ctx, *r.LaunchConfigurationName)
	default:
		err = failure.Misconfigured("it has neither a launch template nor a launch configuration")
	}
	if aws.ToString(choice.ImageId) != "" {
		// The launch template's image is not used, so its instances have not drifted from it.
		m.Launch.Image, m.Launch.Parameter = "", ""
	}
	switch name := cmp.Or(aws.ToString(choice.InstanceType), m.Launch.Type); {
	case err != nil:
	case choice.InstanceRequirements != nil:
		m.Type = least(*choice.InstanceRequirements)
	case name != "":
		m.Type, err = g.Machines.Types.Get(ctx, name)
	case m.Launch.Least != nil:
		m.Type = *m.Launch.Least
	default:
		err = failure.Misconfigured("neither it nor its launch template names an instance type")
	}
	return m, err
}

func least(asked types.InstanceRequirements) machine.Type {
	t := machine.Type{CPUs: machine.Int(machine.OrZero(asked.VCpuCount).Min), MemoryMiB: machine.Int(machine.OrZero(asked.MemoryMiB).Min)}
	if slices.Equal(asked.AcceleratorManufacturers, []types.AcceleratorManufacturer{types.AcceleratorManufacturerNvidia}) {
		t.NvidiaGPUs = max(machine.Int(machine.OrZero(asked.AcceleratorCount).Min), 1)
	}
	return t
}

func (g *Groups) readConfiguration(ctx context.Context, name string) (machine.Launch, error) {
	reply, err := g.api.DescribeLaunchConfigurations(ctx, &autoscaling.DescribeLaunchConfigurationsInput{LaunchConfigurationNames: []string{name}})
	if err != nil {
		return machine.Launch{}, failure.Of("autoscaling:DescribeLaunchConfigurations", err)
	}
	if len(reply.LaunchConfigurations) != 1 {
		return machine.Launch{}, failure.Misconfigured("there is no launch configuration %q", name)
	}
	found := reply.LaunchConfigurations[0]
	launch := machine.Launch{Type: aws.ToString(found.InstanceType), MaxPods: machine.MaxPodsIn(aws.ToString(found.UserData)), Disks: map[string]int{}}
	for _, device := range found.BlockDeviceMappings {
		launch.Disks[aws.ToString(device.DeviceName)] = machine.Int(machine.OrZero(device.Ebs).VolumeSize)
	}
	if aws.ToString(found.SpotPrice) != "" {
		launch.Market = machine.Spot
	}
	return launch, nil
}

var taint = regexp.MustCompile(`^(?:([^:]*):)?(NoSchedule|PreferNoSchedule|NoExecute)$`)

// applyTags reads the tags by which Cluster Autoscaler is told of a group's nodes.
func applyTags(t *cloudprovider.NodeTemplate, tags map[string]string) error {
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		rest, describes := strings.CutPrefix(key, templateTags)
		kind, name, _ := strings.Cut(rest, "/")
		value := strings.TrimSpace(tags[key])
		var want string
		switch parts := taint.FindStringSubmatch(value); {
		case !describes || kind == "autoscaling-options":
		case kind == "label" && name != "":
			t.Labels[name] = value
		case kind == "taint" && name != "" && parts != nil:
			setTaint(t, cloudprovider.Taint{Key: name, Value: parts[1], Effect: parts[2]})
		case kind == "taint" && name != "":
			want = "a value such as batch:NoSchedule"
		case kind == "resources" && value == "0":
			delete(t.Allocatable, name)
		case kind == "resources" && name != "" && machine.Quantity.MatchString(value):
			t.Allocatable[name] = value
		case kind == "resources" && name != "":
			want = "a quantity such as 2 or 100Gi"
		default:
			want = fmt.Sprintf("label/, taint/ or resources/ and a name after %s", templateTags)
		}
		if want != "" {
			return failure.Misconfigured("its tag %s=%q needs %s", key, tags[key], want)
		}
	}
	return nil
}

func setTaint(t *cloudprovider.NodeTemplate, taint cloudprovider.Taint) {
	t.Taints = slices.DeleteFunc(t.Taints, func(old cloudprovider.Taint) bool { return old.Key == taint.Key && old.Effect == taint.Effect })
	t.Taints = append(t.Taints, taint)
}
