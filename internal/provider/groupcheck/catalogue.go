package groupcheck

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"
	"k8s.io/apimachinery/pkg/util/validation"

	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// Limits on one group.
const (
	MostOfferings    = 100_000
	largestShortages = 16 << 20
)

// Whole is Group and Offerings in one, for where one bad offering is a fault to mend: a provider under test, or a given snapshot.
func Whole(g *plimsollv1.NodeGroup) error {
	if err := Group(g); err != nil {
		return err
	}
	_, faults := Offerings(g.GetOfferings())
	return cmp.Or(faults...)
}

func checkCatalogue(g *plimsollv1.NodeGroup) error {
	if count := len(g.GetOfferings()); count > MostOfferings {
		return fmt.Errorf("offerings: %d is past the limit of %d", count, MostOfferings)
	}
	if err := ID(g.GetCatalogueVersion()); err != nil && g.GetCatalogueVersion() != "" {
		return fmt.Errorf("catalogue_version: %w", err)
	}
	for i, launch := range g.GetPendingLaunches() {
		if launch.GetCount() <= 0 || launch.GetCount() > MostInstances || len(launch.GetOfferingIds()) == 0 {
			return fmt.Errorf("pending_launches[%d]: it needs an offering, and a count from 1 to %d", i, MostInstances)
		}
	}
	return nil
}

func checkShortages(shortages []*plimsollv1.Shortage) error {
	size := 0
	for i, shortage := range shortages {
		encoded, err := proto.Marshal(shortage)
		if err != nil {
			return fmt.Errorf("shortages[%d]: %w", i, err)
		}
		if size += len(encoded); size > largestShortages {
			return fmt.Errorf("shortages: they are past the limit of %d bytes", largestShortages)
		}
	}
	return nil
}

// Offerings returns the offerings that make sense, and for each of the others what is wrong, starting with its place and ID.
// All that share an ID are bad, since a launch could mean any of them.
func Offerings(offerings []*plimsollv1.Offering) (good []*plimsollv1.Offering, faults []error) {
	uses := make(map[string]int, len(offerings))
	for _, offering := range offerings {
		uses[offering.GetId()]++
	}
	good = make([]*plimsollv1.Offering, 0, len(offerings))
	valid := validLabels{}
	for i, offering := range offerings {
		err := checkOffering(offering, valid)
		if count := uses[offering.GetId()]; err == nil && count > 1 {
			err = fmt.Errorf("id: %d offerings have it", count)
		}
		if err != nil {
			faults = append(faults, fmt.Errorf("offerings[%d] %.80q: %w", i, offering.GetId(), err))
			continue
		}
		good = append(good, offering)
	}
	return good, faults
}

func checkOffering(offering *plimsollv1.Offering, valid validLabels) error {
	if err := ID(offering.GetId()); err != nil {
		return fmt.Errorf("id: %w", err)
	}
	if err := checkPrice(offering.GetHourlyPrice()); err != nil {
		return err
	}
	if offering.GetReserved() < 0 {
		return fmt.Errorf("reserved: %d is negative", offering.GetReserved())
	}
	if err := checkTemplate(offering.GetTemplate()); err != nil {
		return fmt.Errorf("template%w", err)
	}
	labels := offering.GetTemplate().GetLabels()
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		if err := valid.check(key, labels[key]); err != nil {
			return fmt.Errorf("template.labels[%.80q]: %w", key, err)
		}
	}
	return nil
}

// validLabels holds the labels found valid so far. A catalogue repeats a few of them thousands of times.
type validLabels map[[2]string]bool

// check refuses what the API server would: an offering's labels are put on its Nodes.
func (v validLabels) check(key, value string) error {
	if v[[2]string{key, value}] {
		return nil
	}
	if faults := append(validation.IsQualifiedName(key), validation.IsValidLabelValue(value)...); len(faults) > 0 {
		return errors.New(faults[0])
	}
	v[[2]string{key, value}] = true
	return nil
}
