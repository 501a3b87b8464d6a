package fleet

import (
	"maps"
	"math"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/aws/internal/machine"
)

// The kinds of type that a pool offers only if it includes them. Such a type may lack its drivers, cost more than its
// price under load, take a quarter of an hour to boot, or be one that today's images do not run on.
const (
	accelerated        = "accelerated"
	burstable          = "burstable"
	metal              = "metal"
	previousGeneration = "previous-generation"
)

// Kinds is what a pool may include.
var Kinds = []string{accelerated, burstable, metal, previousGeneration}

func included(info types.InstanceTypeInfo, include []string) bool {
	for kind, is := range map[string]bool{
		accelerated: info.GpuInfo != nil || info.NeuronInfo != nil || info.InferenceAcceleratorInfo != nil || info.FpgaInfo != nil || info.MediaAcceleratorInfo != nil,
		burstable:   aws.ToBool(info.BurstablePerformanceSupported), metal: aws.ToBool(info.BareMetal),
		// EC2's own flag would also rule out such types as m5.
		previousGeneration: info.Hypervisor == types.InstanceTypeHypervisorXen || strings.HasPrefix(string(info.InstanceType), "a1."),
	} {
		if is && !slices.Contains(include, kind) {
			return false
		}
	}
	return true
}

// boots tells whether the image starts on the type.
func boots(image *types.Image, info types.InstanceTypeInfo) bool {
	names := func(items []types.InstanceTypeItem) bool {
		return slices.ContainsFunc(items, func(item types.InstanceTypeItem) bool {
			matches, _ := path.Match(aws.ToString(item.InstanceType), string(info.InstanceType))
			return matches
		})
	}
	stated := machine.OrZero(image.InstanceTypeSpecification)
	anyMode := image.BootMode == "" || image.BootMode == types.BootModeValuesUefiPreferred
	return info.VCpuInfo != nil && info.MemoryInfo != nil &&
		slices.Contains(machine.OrZero(info.ProcessorInfo).SupportedArchitectures, types.ArchitectureType(image.Architecture)) &&
		slices.Contains(info.SupportedVirtualizationTypes, image.VirtualizationType) &&
		(anyMode || slices.Contains(info.SupportedBootModes, types.BootModeType(image.BootMode))) &&
		(aws.ToBool(image.EnaSupport) || machine.OrZero(info.NetworkInfo).EnaSupport != types.EnaSupportRequired) &&
		!names(stated.UnsupportedInstanceTypes) && (len(stated.SupportedInstanceTypes) == 0 || names(stated.SupportedInstanceTypes))
}

// familyParts splits a family such as m7i-flex or u-6tb1 into its category and its generation.
var familyParts = regexp.MustCompile(`^([a-z]+)(?:-\d+tb)?(\d*)`)

func categoryOf(kind string) (category, generation string) {
	if parts := familyParts.FindStringSubmatch(kind); parts != nil {
		return parts[1], parts[2]
	}
	return "", ""
}

// typeLabels returns Karpenter's labels for a type, with its spelling of the values.
func typeLabels(info types.InstanceTypeInfo) map[string]string {
	family, size, _ := strings.Cut(string(info.InstanceType), ".")
	category, generation := categoryOf(family)
	processor, storage := machine.OrZero(info.ProcessorInfo), machine.OrZero(info.InstanceStorageInfo)
	values := map[string]string{
		"category": category, "family": family, "generation": generation, "size": size, "hypervisor": string(info.Hypervisor),
		"cpu": number(info.VCpuInfo.DefaultVCpus), "memory": number(info.MemoryInfo.SizeInMiB), "cpu-manufacturer": aws.ToString(processor.Manufacturer),
		"cpu-sustained-clock-speed-mhz":   number(new(int64(math.Round(1000 * aws.ToFloat64(processor.SustainedClockSpeedInGhz))))),
		"capability-flex":                 strconv.FormatBool(strings.HasSuffix(family, "-flex")),
		"encryption-in-transit-supported": strconv.FormatBool(aws.ToBool(machine.OrZero(info.NetworkInfo).EncryptionInTransitSupported)),
	}
	if ebs := machine.OrZero(info.EbsInfo); ebs.EbsOptimizedSupport == types.EbsOptimizedSupportDefault {
		values["ebs-bandwidth"] = number(machine.OrZero(ebs.EbsOptimizedInfo).MaximumBandwidthInMbps)
	}
	if storage.NvmeSupport != types.EphemeralNvmeSupportUnsupported {
		values["local-nvme"] = number(storage.TotalSizeInGB)
	}
	for _, gpu := range machine.OrZero(info.GpuInfo).Gpus {
		maps.Copy(values, map[string]string{
			"gpu-name": aws.ToString(gpu.Name), "gpu-manufacturer": aws.ToString(gpu.Manufacturer),
			"gpu-count": number(gpu.Count), "gpu-memory": number(machine.OrZero(gpu.MemoryInfo).SizeInMiB),
		})
	}
	for _, device := range machine.OrZero(info.NeuronInfo).NeuronDevices {
		maps.Copy(values, map[string]string{"accelerator-name": aws.ToString(device.Name), "accelerator-manufacturer": "aws", "accelerator-count": number(device.Count)})
	}
	labels := map[string]string{}
	for name, value := range values {
		if value != "" {
			labels["karpenter.k8s.aws/instance-"+name] = strings.ToLower(strings.ReplaceAll(value, " ", "-"))
		}
	}
	return labels
}

// number is empty for what is not stated.
func number[N int32 | int64](n *N) string {
	if machine.OrZero(n) == 0 {
		return ""
	}
	return strconv.FormatInt(int64(*n), 10)
}
