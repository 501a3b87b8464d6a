package aws

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/yaml"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/aws/internal/fleet"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/aws/internal/machine"
)

const defaultMaxSize = 100

var templateID = regexp.MustCompile(`^lt-[0-9a-f]+$`)

// Pool is a group with a catalogue. Its instances are launched through EC2 Fleet, and belong to no Auto Scaling group.
type Pool struct {
	// Name is the group's ID, and tags its instances.
	Name string `json:"name"`
	// LaunchTemplate is a name or an ID. Version is a number, $Latest, or by default $Default.
	LaunchTemplate string `json:"launchTemplate"`
	Version        string `json:"version"`
	// Subnets holds IDs. SubnetTags chooses those that have all of the tags instead, where an empty value matches any.
	Subnets    []string          `json:"subnets"`
	SubnetTags map[string]string `json:"subnetTags"`
	// MinSize and MaxSize count nodes. MaxSize defaults to 100.
	MinSize int  `json:"minSize"`
	MaxSize *int `json:"maxSize"`
	// CapacityTypes holds any of on-demand, spot and reserved. The default is all but spot.
	CapacityTypes []string `json:"capacityTypes"`
	// Include adds kinds of type that are otherwise left out: accelerated, burstable, metal and previous-generation.
	Include []string `json:"include"`
	// Selector keeps only the offerings whose labels match, and is written as for kubectl.
	Selector string `json:"selector"`
	// Labels are given to the nodes. Taints and Resources say what the launch template gives them.
	Labels    map[string]string     `json:"labels"`
	Taints    []cloudprovider.Taint `json:"taints"`
	Resources map[string]string     `json:"resources"`
}

// ParsePool reads YAML or JSON. New checks the values.
func ParsePool(text string) (pool Pool, err error) {
	if err = yaml.UnmarshalStrict([]byte(text), &pool); err != nil {
		return pool, fmt.Errorf("not a pool such as {name: general, launchTemplate: nodes, subnets: [subnet-1a2b]}: %s", strings.Join(strings.Fields(err.Error()), " "))
	}
	return pool, nil
}

func (p Pool) spec() (fleet.Spec, error) {
	spec := fleet.Spec{
		Name: p.Name, Subnets: p.Subnets, SubnetTags: p.SubnetTags, MinSize: p.MinSize, MaxSize: *cmp.Or(p.MaxSize, new(defaultMaxSize)),
		Template:      machine.TemplateVersion{Name: p.LaunchTemplate, Version: cmp.Or(p.Version, "$Default")},
		CapacityTypes: p.CapacityTypes, Include: p.Include,
		Node: cloudprovider.NodeTemplate{Labels: p.Labels, Taints: p.Taints, Allocatable: p.Resources},
	}
	if templateID.MatchString(p.LaunchTemplate) {
		spec.Template.ID, spec.Template.Name = p.LaunchTemplate, ""
	}
	if len(p.CapacityTypes) == 0 {
		spec.CapacityTypes = []string{cloudprovider.Reserved, cloudprovider.OnDemand}
	}
	var err error
	if spec.Selector, err = labels.Parse(p.Selector); err != nil {
		return spec, fmt.Errorf("selector: %w", err)
	}
	switch {
	case p.Name == "" || len(validation.IsValidLabelValue(p.Name)) > 0:
		return spec, errors.New("name: it needs 1 to 63 letters, digits, hyphens, underscores or dots")
	case p.LaunchTemplate == "":
		return spec, errors.New("launchTemplate: it needs a name or an ID")
	case (len(p.Subnets) == 0) == (len(p.SubnetTags) == 0):
		return spec, errors.New("it needs either subnets or subnetTags")
	case spec.MinSize < 0 || spec.MaxSize < spec.MinSize:
		return spec, fmt.Errorf("minSize and maxSize: %d to %d is not a range of sizes", spec.MinSize, spec.MaxSize)
	}
	return spec, cmp.Or(among("capacityTypes", p.CapacityTypes, fleet.CapacityTypes), among("include", p.Include, fleet.Kinds), p.checkNode())
}

func (p Pool) checkNode() error {
	if _, err := labels.ValidatedSelectorFromSet(p.Labels); err != nil {
		return fmt.Errorf("labels: %w", err)
	}
	for _, taint := range p.Taints {
		if len(validation.IsQualifiedName(taint.Key)) > 0 {
			return fmt.Errorf("taints: %q is not a key", taint.Key)
		}
		if err := among("taints", []string{taint.Effect}, []string{"NoSchedule", "PreferNoSchedule", "NoExecute"}); err != nil {
			return err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(p.Resources)) {
		if !machine.Quantity.MatchString(p.Resources[name]) {
			return fmt.Errorf("resources: %s=%q is not a quantity such as 2 or 100Gi", name, p.Resources[name])
		}
	}
	return nil
}

func among(field string, values, allowed []string) error {
	for _, value := range values {
		if !slices.Contains(allowed, value) {
			return fmt.Errorf("%s: %q is not one of %s", field, value, strings.Join(allowed, ", "))
		}
	}
	return nil
}
