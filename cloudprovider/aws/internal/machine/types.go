// Package machine says what Node an EC2 instance will be, from its type and its launch template.
package machine

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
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
	// TemplateID and Version name the launch template, and Read is when it was asked for.
	TemplateID, Version string
	Read                time.Time
	// Image is an ID, or empty if the parameter that names it cannot be read. Parameter is set if one does.
	Image, Parameter string
	// Unresolved says why that parameter cannot be read.
	Unresolved error
	// Unfit says what would keep EC2 Fleet from choosing the type, the subnet and the market, or an instance from being terminated.
	Unfit string
	// Interfaces is set if it describes network interfaces.
	Interfaces bool
	Type       string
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
		Templates: cache.New(time.Minute, now, func(ctx context.Context, v TemplateVersion) (Launch, error) {
			asked := now()
			launch, err := readTemplate(ctx, api, v)
			launch.Read = asked
			return launch, err
		}),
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
	return TypeOf(reply.InstanceTypes[0]), nil
}

// TypeOf needs the CPUs and the memory to be stated.
func TypeOf(info types.InstanceTypeInfo) Type {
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
		return Launch{}, failure.Misconfigured("launch template %q has no version %s", cmp.Or(v.Name, v.ID), v.Version)
	}
	version := reply.LaunchTemplateVersions[0]
	data := version.LaunchTemplateData
	launch := Launch{
		TemplateID: aws.ToString(version.LaunchTemplateId), Version: strconv.FormatInt(aws.ToInt64(version.VersionNumber), 10),
		Image: aws.ToString(data.ImageId), Unfit: unfit(data), Interfaces: len(data.NetworkInterfaces) > 0,
		Type: string(data.InstanceType), Market: string(OrZero(data.InstanceMarketOptions).MarketType), MaxPods: MaxPodsIn(aws.ToString(data.UserData)),
		CPUs: Int(OrZero(data.CpuOptions).CoreCount) * Int(OrZero(data.CpuOptions).ThreadsPerCore), Disks: map[string]int{},
	}
	if launch.Market == "on-demand" {
		launch.Market = ""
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
	if strings.HasPrefix(launch.Image, "resolve:ssm:") {
		// Only this needs a permission of Systems Manager, so it is asked for apart.
		request.Versions, request.ResolveAlias = []string{launch.Version}, new(true)
		launch.Parameter = launch.Image
		launch.Image, err = resolveImage(ctx, api, request)
		if !errors.Is(err, cloudprovider.ErrMisconfigured) {
			return launch, err
		}
		launch.Unresolved = err
	}
	return launch, nil
}

func resolveImage(ctx context.Context, api *ec2.Client, request *ec2.DescribeLaunchTemplateVersionsInput) (string, error) {
	reply, err := api.DescribeLaunchTemplateVersions(ctx, request)
	if err != nil {
		return "", failure.Of("ssm:GetParameters, by way of ec2:DescribeLaunchTemplateVersions", err)
	}
	for _, version := range reply.LaunchTemplateVersions {
		if image := aws.ToString(OrZero(version.LaunchTemplateData).ImageId); strings.HasPrefix(image, "ami-") {
			return image, nil
		}
	}
	return "", failure.Misconfigured("the launch template's parameter names no image")
}

func unfit(data *types.ResponseLaunchTemplateData) string {
	placed := slices.ContainsFunc(data.NetworkInterfaces, func(n types.LaunchTemplateInstanceNetworkInterfaceSpecification) bool {
		return aws.ToString(n.SubnetId) != "" || aws.ToString(n.NetworkInterfaceId) != ""
	})
	switch {
	case aws.ToBool(data.DisableApiTermination):
		return "termination protection"
	case OrZero(data.InstanceMarketOptions).MarketType != "" && data.InstanceMarketOptions.MarketType != "on-demand":
		return "a market type"
	case data.InstanceRequirements != nil:
		return "instance requirements"
	case Int(OrZero(data.CpuOptions).CoreCount) > 0:
		return "a number of cores"
	case OrZero(data.MetadataOptions).InstanceMetadataTags == types.LaunchTemplateInstanceMetadataTagsStateEnabled:
		// EC2 then refuses a tag with a slash, as Kubernetes' own for the cluster has.
		return "tags in instance metadata"
	case placed:
		return "a subnet or an existing network interface"
	}
	return ""
}

// Drift says how an instance differs from what a launch template gives now. What is not known of it is empty, and no difference.
func (l Launch) Drift(templateID, version, image string) string {
	_, err := strconv.Atoi(version)
	switch {
	case templateID != "" && templateID != l.TemplateID:
		return "it comes from another launch template, " + templateID
	case err == nil && version != l.Version:
		return fmt.Sprintf("it has version %s of its launch template, and new instances get %s", version, l.Version)
	case image != "" && l.Image != "" && image != l.Image:
		return fmt.Sprintf("it has the image %s, and new instances get %s", image, l.Image)
	}
	return ""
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
