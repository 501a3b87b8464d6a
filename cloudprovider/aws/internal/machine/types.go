// Package machine says what Node an EC2 instance will be, from its type and its launch template.
package machine

import (
	"context"
	"encoding/base64"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/aws/internal/cache"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/aws/internal/failure"
)

// Type is an instance type, or the least that attributes ask of one, in which case much is unknown and left zero.
type Type struct {
	Name, Arch            string
	CPUs, MemoryMiB       int
	NvidiaGPUs            int
	Interfaces, Addresses int
}

// Launch is what a launch template or a launch configuration says of a node. It keeps no user data, which may hold secrets.
type Launch struct {
	Type string
	// Least is set where attributes choose the type.
	Least *Type
	// Market is empty for on demand.
	Market string
	// CPUs and MaxPods are zero unless the launch sets them.
	CPUs, MaxPods int
	// Disks holds sizes in GiB by device.
	Disks map[string]int
}

// Spot is a Launch's market.
const Spot = string(types.MarketTypeSpot)

// TemplateVersion names a launch template by its ID or else its name.
type TemplateVersion struct{ ID, Name, Version string }

// Facts are read from EC2.
type Facts struct {
	Types     *cache.Cache[string, Type]
	Templates *cache.Cache[TemplateVersion, Launch]
}

func NewFacts(api *ec2.Client, now func() time.Time) Facts {
	return Facts{
		Types: cache.New(24*time.Hour, now, func(ctx context.Context, name string) (Type, error) { return readType(ctx, api, name) }),
		// $Latest and $Default move.
		Templates: cache.New(time.Minute, now, func(ctx context.Context, v TemplateVersion) (Launch, error) { return readTemplate(ctx, api, v) }),
	}
}

func readType(ctx context.Context, api *ec2.Client, name string) (Type, error) {
	reply, err := api.DescribeInstanceTypes(ctx, &ec2.DescribeInstanceTypesInput{InstanceTypes: []types.InstanceType{types.InstanceType(name)}})
	if err != nil {
		return Type{}, failure.Of("ec2:DescribeInstanceTypes", err)
	}
	if len(reply.InstanceTypes) != 1 || reply.InstanceTypes[0].VCpuInfo == nil || reply.InstanceTypes[0].MemoryInfo == nil {
		return Type{}, failure.Misconfigured("the region has no instance type %q", name)
	}
	return typeOf(reply.InstanceTypes[0]), nil
}

func typeOf(info types.InstanceTypeInfo) Type {
	t := Type{Name: string(info.InstanceType), Arch: "amd64", CPUs: Int(info.VCpuInfo.DefaultVCpus), MemoryMiB: int(aws.ToInt64(info.MemoryInfo.SizeInMiB))}
	if slices.Contains(OrZero(info.ProcessorInfo).SupportedArchitectures, types.ArchitectureTypeArm64) {
		t.Arch = "arm64"
	}
	for _, gpu := range OrZero(info.GpuInfo).Gpus {
		// A fraction of a GPU has a count of zero, and is one device all the same.
		if aws.ToString(gpu.Manufacturer) == "NVIDIA" {
			t.NvidiaGPUs += max(Int(gpu.Count), 1)
		}
	}
	network := OrZero(info.NetworkInfo)
	t.Interfaces, t.Addresses = Int(network.MaximumNetworkInterfaces), Int(network.Ipv4AddressesPerInterface)
	// The VPC CNI uses the default card alone.
	for _, card := range network.NetworkCards {
		if Int(card.NetworkCardIndex) == Int(network.DefaultNetworkCardIndex) {
			t.Interfaces = Int(card.MaximumNetworkInterfaces)
		}
	}
	return t
}

func readTemplate(ctx context.Context, api *ec2.Client, v TemplateVersion) (Launch, error) {
	request := &ec2.DescribeLaunchTemplateVersionsInput{LaunchTemplateId: &v.ID, Versions: []string{v.Version}}
	if v.ID == "" {
		request.LaunchTemplateId, request.LaunchTemplateName = nil, &v.Name
	}
	reply, err := api.DescribeLaunchTemplateVersions(ctx, request)
	if err != nil {
		return Launch{}, failure.Of("ec2:DescribeLaunchTemplateVersions", err)
	}
	if len(reply.LaunchTemplateVersions) != 1 || reply.LaunchTemplateVersions[0].LaunchTemplateData == nil {
		return Launch{}, failure.Misconfigured("launch template %q has no version %s", v.Name, v.Version)
	}
	data := reply.LaunchTemplateVersions[0].LaunchTemplateData
	launch := Launch{
		Type: string(data.InstanceType), Market: string(OrZero(data.InstanceMarketOptions).MarketType), MaxPods: MaxPodsIn(aws.ToString(data.UserData)),
		CPUs: Int(OrZero(data.CpuOptions).CoreCount) * Int(OrZero(data.CpuOptions).ThreadsPerCore), Disks: map[string]int{},
	}
	for _, device := range data.BlockDeviceMappings {
		launch.Disks[aws.ToString(device.DeviceName)] = Int(OrZero(device.Ebs).VolumeSize)
	}
	if asked := data.InstanceRequirements; asked != nil {
		launch.Least = &Type{CPUs: Int(OrZero(asked.VCpuCount).Min), MemoryMiB: Int(OrZero(asked.MemoryMiB).Min)}
		if slices.Equal(asked.AcceleratorManufacturers, []types.AcceleratorManufacturer{types.AcceleratorManufacturerNvidia}) {
			launch.Least.NvidiaGPUs = max(Int(OrZero(asked.AcceleratorCount).Min), 1)
		}
	}
	return launch, nil
}

// maxPods finds the kubelet's flag, the key of its config file, and Bottlerocket's setting, outside comments.
var maxPods = regexp.MustCompile(`(?m)^(?:[^#\n]*?[\s"'{,=.])??(?:--max-pods|max-pods|maxPods)["']?[ \t]*[=: ][ \t]*["']?(\d{1,4})\b`)

// MaxPodsIn returns the last pod limit that user data in base64 sets, or zero.
func MaxPodsIn(userData string) (limit int) {
	text, _ := base64.StdEncoding.DecodeString(userData)
	for _, found := range maxPods.FindAllSubmatch(text, -1) {
		limit, _ = strconv.Atoi(string(found[1]))
	}
	return limit
}

// Int reads one of the SDK's optional numbers.
func Int(n *int32) int { return int(aws.ToInt32(n)) }

// OrZero reads one of the SDK's optional structs.
func OrZero[T any](optional *T) (value T) {
	if optional != nil {
		value = *optional
	}
	return value
}
