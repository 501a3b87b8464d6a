// Package groupcheck holds the rules for a well-formed node group, which the backend and the conformance suite share.
package groupcheck

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"unicode/utf8"

	"google.golang.org/protobuf/proto"

	"github.com/plimsoll-autoscaler/plimsoll/internal/config"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/quantity"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// Limits on a provider's reply.
const (
	MostInstances   = 200_000
	largestTemplate = 256 << 10
	longestID       = 1024
)

// Group returns the first thing in a group that makes no sense, starting with the field's name. Offerings checks the rest.
func Group(g *plimsollv1.NodeGroup) error {
	if err := ID(g.GetId()); err != nil {
		return fmt.Errorf("id: %w", err)
	}
	switch {
	case g.GetMinSize() < 0 || g.GetMaxSize() < g.GetMinSize():
		return fmt.Errorf("min_size and max_size: %d to %d is not a range of sizes", g.GetMinSize(), g.GetMaxSize())
	case g.GetTargetSize() < 0 || g.GetTargetSize() > MostInstances:
		return fmt.Errorf("target_size: %d is not from 0 to %d", g.GetTargetSize(), MostInstances)
	}
	if err := cmp.Or(checkPrice(g.GetHourlyPrice()), checkCatalogue(g), checkShortages(g.GetShortages())); err != nil {
		return err
	}
	if err := checkTemplate(g.GetTemplate()); err != nil {
		return fmt.Errorf("template%w", err)
	}
	return checkInstances(g.GetInstances())
}

func checkPrice(price float64) error {
	if price < 0 || math.IsNaN(price) || math.IsInf(price, 0) {
		return fmt.Errorf("hourly_price: %v is not a price", price)
	}
	return nil
}

func checkInstances(instances []*plimsollv1.Instance) error {
	positions := make(map[string]int, len(instances))
	for i, instance := range instances {
		for _, name := range [...]string{instance.GetId(), cmp.Or(instance.GetProviderId(), instance.GetId())} {
			if err := ID(name); err != nil {
				return fmt.Errorf("instances[%d]: %w", i, err)
			}
			if at, seen := positions[name]; seen && at != i {
				return fmt.Errorf("instances[%d]: %q is listed twice", i, name)
			}
			positions[name] = i
		}
		if err := ID(instance.GetOfferingId()); err != nil && instance.GetOfferingId() != "" {
			return fmt.Errorf("instances[%d].offering_id: %w", i, err)
		}
	}
	return nil
}

// checkTemplate's errors continue a path that ends in "template".
func checkTemplate(template *plimsollv1.NodeTemplate) error {
	if size := proto.Size(template); size > largestTemplate {
		return fmt.Errorf(": %d bytes is past the limit of %d", size, largestTemplate)
	}
	if _, err := proto.Marshal(template); err != nil {
		return fmt.Errorf(": %w", err)
	}
	for i, taint := range template.GetTaints() {
		if err := (config.Taint{Key: taint.GetKey(), Effect: taint.GetEffect()}).Validate(); err != nil {
			return fmt.Errorf(".taints[%d].%w", i, err)
		}
	}
	devices := 0
	for i, set := range template.GetDevices() {
		if devices += int(set.GetCount()); set.GetCount() < 0 || devices > config.MostDevices {
			return fmt.Errorf(".devices[%d].count: a node has from 0 to %d devices", i, config.MostDevices)
		}
		if err := checkQuantities(set.GetCapacity()); err != nil {
			return fmt.Errorf(".devices[%d].capacity%w", i, err)
		}
	}
	for _, driver := range slices.Sorted(maps.Keys(template.GetAttachLimits())) {
		if limit := template.GetAttachLimits()[driver]; limit < 0 {
			return fmt.Errorf(".attach_limits[%q]: %d is negative", driver, limit)
		}
	}
	if err := checkQuantities(template.GetAllocatable()); err != nil {
		return fmt.Errorf(".allocatable%w", err)
	}
	return nil
}

func checkQuantities(quantities map[string]string) error {
	for _, name := range slices.Sorted(maps.Keys(quantities)) {
		parsed, err := quantity.Parse(quantities[name])
		if err != nil {
			return fmt.Errorf("[%q]: %w", name, err)
		}
		if parsed.Sign() < 0 {
			return fmt.Errorf("[%q]: %s is negative", name, quantities[name])
		}
	}
	return nil
}

// ID checks the ID of a group, an instance or an offering.
func ID(id string) error {
	if id == "" || len(id) > longestID || !utf8.ValidString(id) {
		return fmt.Errorf("an ID must be 1 to %d bytes of UTF-8", longestID)
	}
	return nil
}
