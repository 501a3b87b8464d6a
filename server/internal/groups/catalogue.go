package groups

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	"github.com/plimsoll-autoscaler/plimsoll/internal/provider/groupcheck"
	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	"github.com/plimsoll-autoscaler/plimsoll/internal/wire"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// leftOutID is the scope of the shortage that reports bad offerings. With no scope it would stand for the whole group.
const leftOutID = "(left out)"

// catalogue is one version of a group's offerings, encoded and checked once. Nothing in it ever changes.
type catalogue struct {
	version   string
	offerings []*plimsollv1.Offering
	ids       map[string]bool
	// fault says why some offerings were left out, or is nil.
	fault error
}

// screenCatalogue returns the earlier catalogue for as long as the version is the same.
func screenCatalogue(read *cloudprovider.Catalogue, earlier *catalogue) (*catalogue, error) {
	if count := len(read.Offerings); count > groupcheck.MostOfferings {
		return nil, fmt.Errorf("offerings: %d is past the limit of %d", count, groupcheck.MostOfferings)
	}
	if read.Version == "" {
		read = cloudprovider.NewCatalogue(read.Offerings)
	}
	if earlier != nil && earlier.version == read.Version {
		return earlier, nil
	}
	good, faults := groupcheck.Offerings(wire.EncodeGroup(cloudprovider.NodeGroup{Catalogue: read}).GetOfferings())
	c := &catalogue{version: read.Version, offerings: slices.Clip(good), ids: make(map[string]bool, len(good))}
	for _, offering := range good {
		c.ids[offering.GetId()] = true
	}
	if len(faults) > 0 {
		c.fault = fmt.Errorf("%w: the catalogue is used without %s, such as %w", cloudprovider.ErrMisconfigured, reason.Counted(len(faults), "bad offering(s)"), faults[0])
	}
	return c, nil
}

// addTo gives a group's message the offerings, which it shares with every other read of this version.
func (c *catalogue) addTo(group *plimsollv1.NodeGroup) {
	group.CatalogueVersion, group.Offerings = c.version, c.offerings
	if c.fault != nil {
		failure := wire.EncodeFailure(c.fault)
		failure.Message = shorten(failure.GetMessage())
		group.Shortages = append(group.Shortages, &plimsollv1.Shortage{Failure: failure, OfferingIds: []string{leftOutID}})
	}
}

// dateShortages gives each shortage that has no time the time at which a read first showed it.
func dateShortages(read, earlier *plimsollv1.NodeGroup, now time.Time) {
	if len(read.GetShortages()) == 0 {
		return
	}
	times := map[string]*timestamppb.Timestamp{}
	for _, shortage := range earlier.GetShortages() {
		times[scopeOf(shortage)] = shortage.GetFailure().GetTime()
	}
	for _, shortage := range read.GetShortages() {
		shortage.Failure.Time = cmp.Or(shortage.Failure.Time, times[scopeOf(shortage)], timestamppb.New(now))
	}
}

func scopeOf(shortage *plimsollv1.Shortage) string {
	return fmt.Sprintf("%q %q", shortage.GetOfferingIds(), shortage.GetLabels())
}

// hasNewShortage reports whether a read has a shortage that an earlier one lacked, or that the cloud has confirmed since.
func hasNewShortage(read *plimsollv1.NodeGroup, earlier []*plimsollv1.Shortage) bool {
	failures := make(map[string]*plimsollv1.Failure, len(earlier))
	for _, shortage := range earlier {
		failures[scopeOf(shortage)] = shortage.GetFailure()
	}
	return slices.ContainsFunc(read.GetShortages(), func(s *plimsollv1.Shortage) bool { return !proto.Equal(s.GetFailure(), failures[scopeOf(s)]) })
}

// checkLaunches applies the rules of catalogues to a request that changes the target.
func checkLaunches(g *plimsollv1.NodeGroup, c *catalogue, request *plimsollv1.ScaleNodeGroupRequest) error {
	launches, rise := request.GetLaunches(), int(request.GetTargetSize()-g.GetTargetSize())
	switch {
	case len(launches) == 0 && (c == nil || rise < 0):
		return nil
	case c == nil:
		return wire.Errorf(wire.InvalidArgument, "launches: group %q has no catalogue, so give only target_size", g.GetId())
	case len(launches) == 0:
		return wire.Errorf(wire.InvalidArgument, "launches: group %q has a catalogue, so say which of its offerings the %s should be",
			g.GetId(), reason.Counted(rise, "new node(s)"))
	case wire.CountLaunched(launches) != rise:
		return wire.Errorf(wire.Conflict, "launches: the counts add up to %d, and the target of group %q would go from %d to %d",
			wire.CountLaunched(launches), g.GetId(), g.GetTargetSize(), request.GetTargetSize())
	}
	for i, launch := range launches {
		if at := slices.IndexFunc(launch.GetOfferingIds(), func(id string) bool { return !c.ids[id] }); at >= 0 {
			return wire.Errorf(wire.InvalidArgument, "launches[%d].offering_ids[%d]: group %q has no offering %.80q", i, at, g.GetId(), launch.GetOfferingIds()[at])
		}
	}
	return nil
}
