package clusterapi

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/quantity"
)

const capacityPrefix = "capacity.cluster-autoscaler.kubernetes.io/"

// applyAnnotations lays Cluster Autoscaler's scale-from-zero annotations over a template.
func applyAnnotations(t *cloudprovider.NodeTemplate, annotations map[string]string) error {
	annotation := func(name string) string { return strings.TrimSpace(annotations[capacityPrefix+name]) }
	resource := func(name string) func(string) error {
		return func(text string) error {
			_, err := quantity.Parse(text)
			t.Allocatable[name] = text
			return err
		}
	}
	for _, step := range []struct {
		name  string
		apply func(text string) error
	}{
		{"cpu", resource("cpu")},
		{"memory", resource("memory")},
		{"ephemeral-disk", resource("ephemeral-storage")},
		{"maxPods", resource("pods")},
		{"gpu-count", func(text string) error { return setGPUs(t, text, annotation("gpu-type"), annotation("dra-driver")) }},
		{"labels", eachItem(t, setLabel)},
		{"taints", eachItem(t, setTaint)},
		{"csi-driver", eachItem(t, setAttachLimit)},
	} {
		if text := annotation(step.name); text != "" {
			if err := step.apply(text); err != nil {
				return fmt.Errorf("annotation %s%s: %w", capacityPrefix, step.name, err)
			}
		}
	}
	return nil
}

func eachItem(t *cloudprovider.NodeTemplate, set func(*cloudprovider.NodeTemplate, string) error) func(string) error {
	return func(text string) error {
		for item := range strings.SplitSeq(text, ",") {
			if item = strings.TrimSpace(item); item == "" {
				continue
			}
			if err := set(t, item); err != nil {
				return err
			}
		}
		return nil
	}
}

func setGPUs(t *cloudprovider.NodeTemplate, text, resource, driver string) error {
	count, err := parseCount(text)
	if err != nil || count == 0 {
		return err
	}
	if resource != "" {
		t.Allocatable[resource] = strconv.Itoa(count)
	}
	if driver != "" {
		t.Devices = []cloudprovider.DeviceSet{{Driver: driver, Count: count, Attributes: map[string]string{"type": "gpu"}}}
	}
	return nil
}

func setLabel(t *cloudprovider.NodeTemplate, item string) error {
	key, value, found := strings.Cut(item, "=")
	if !found || key == "" {
		return fmt.Errorf("%q is not key=value", item)
	}
	t.Labels[key] = value
	return nil
}

func setTaint(t *cloudprovider.NodeTemplate, item string) error {
	pair, effect, _ := strings.Cut(item, ":")
	key, value, _ := strings.Cut(pair, "=")
	if key == "" || !slices.Contains([]string{"NoSchedule", "PreferNoSchedule", "NoExecute"}, effect) {
		return fmt.Errorf("%q is not key=value:Effect, with NoSchedule, PreferNoSchedule or NoExecute", item)
	}
	t.Taints = slices.DeleteFunc(t.Taints, func(other cloudprovider.Taint) bool { return other.Key == key && other.Effect == effect })
	t.Taints = append(t.Taints, cloudprovider.Taint{Key: key, Value: value, Effect: effect})
	return nil
}

func setAttachLimit(t *cloudprovider.NodeTemplate, item string) error {
	driver, text, _ := strings.Cut(item, "=")
	limit, err := parseCount(strings.TrimSpace(text))
	if driver = strings.TrimSpace(driver); driver == "" || err != nil {
		return fmt.Errorf("%q is not driver=limit", item)
	}
	// Zero declares the driver without a limit.
	if limit > 0 {
		if t.AttachLimits == nil {
			t.AttachLimits = map[string]int{}
		}
		t.AttachLimits[driver] = limit
	}
	return nil
}

func parseCount(text string) (int, error) {
	count, err := strconv.ParseUint(text, 10, 31)
	if err != nil {
		return 0, fmt.Errorf("%q is not a count", text)
	}
	return int(count), nil
}
