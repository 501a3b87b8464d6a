package conformance

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	"github.com/plimsoll-autoscaler/plimsoll/internal/wire"
)

const (
	// alternatives is how many offerings a launch names, so that one stock-out does not end the run.
	alternatives = 3
	// versionReads is how many reads are compared. A catalogue may really change once in that time.
	versionReads = 3
)

// chooseOfferings returns the named offering, or else the cheapest. Spot comes last, since a machine that is taken back fails the run.
func chooseOfferings(group cloudprovider.NodeGroup, named string) (ids []string, err error) {
	var usable []cloudprovider.Offering
	if group.Catalogue != nil {
		usable = slices.DeleteFunc(slices.Clone(group.Catalogue.Offerings), func(o cloudprovider.Offering) bool {
			if named != "" {
				return o.ID != named
			}
			return o.Reserved != nil || slices.ContainsFunc(group.Shortages, func(s cloudprovider.Shortage) bool { return slices.Contains(s.Offerings, o.ID) })
		})
	}
	switch {
	case len(usable) == 0 && named != "":
		return nil, fmt.Errorf("group %q has no offering %q", group.ID, named)
	case len(usable) == 0 && group.Catalogue != nil:
		return nil, fmt.Errorf("group %q lists no offering that is neither reserved nor short; name the one to launch", group.ID)
	}
	slices.SortStableFunc(usable, func(a, b cloudprovider.Offering) int {
		return cmp.Or(cmp.Compare(spotRank(a), spotRank(b)), cmp.Compare(priceOf(a), priceOf(b)))
	})
	for _, offering := range usable[:min(len(usable), alternatives)] {
		ids = append(ids, offering.ID)
	}
	return ids, nil
}

func spotRank(offering cloudprovider.Offering) int {
	if offering.Template != nil && offering.Template.Labels[cloudprovider.CapacityTypeLabel] == cloudprovider.Spot {
		return 1
	}
	return 0
}

func priceOf(offering cloudprovider.Offering) float64 {
	if offering.HourlyPrice == nil {
		return math.Inf(1)
	}
	return *offering.HourlyPrice
}

func (s *Suite) launchNotice() string {
	if s.initial.Catalogue == nil {
		return ""
	}
	return fmt.Sprintf("Each machine is one of the offerings %q.\n", s.offerings)
}

func (s *Suite) newRequest() { s.requestID = wire.NewRequestID() }

func (s *Suite) sendLaunch(ctx context.Context, group string, from, to int, offerings []string) error {
	ctx, cancel := context.WithTimeout(ctx, s.callLimit)
	defer cancel()
	return s.provider.Launch(ctx, cloudprovider.LaunchRequest{
		Group: group, ID: s.requestID, From: from, To: to, Launches: []cloudprovider.Launch{{Count: to - from, Offerings: offerings}},
	})
}

func (s *Suite) versionsCatalogue(ctx context.Context) error {
	last, changes := s.initial.Catalogue, 0
	for range versionReads {
		group, err := s.read(ctx, s.options.Group)
		if err != nil {
			return err
		}
		next := group.Catalogue
		switch {
		case next == nil:
			return fmt.Errorf("expected group %q to have its catalogue in every read", group.ID)
		case next.Version != last.Version:
			changes++
		case next.Version != "" && contentOf(next) != contentOf(last):
			return fmt.Errorf("expected other offerings to have another version, but both have %q", next.Version)
		}
		last = next
	}
	if changes == versionReads {
		return fmt.Errorf("expected the version to stay, but it changed with each of %d reads, last to %q", versionReads, last.Version)
	}
	return nil
}

// contentOf does not depend on the order of the offerings.
func contentOf(catalogue *cloudprovider.Catalogue) string {
	byID := func(a, b cloudprovider.Offering) int { return cmp.Compare(a.ID, b.ID) }
	return cloudprovider.NewCatalogue(slices.SortedFunc(slices.Values(catalogue.Offerings), byID)).Version
}

func (s *Suite) namesOfferings(ctx context.Context) error {
	group, err := s.read(ctx, s.options.Group)
	for _, instance := range group.Instances {
		if slices.Contains(s.added, instance.ID) && !slices.Contains(s.offerings, instance.Offering) {
			return fmt.Errorf("expected instance %q to be one of the offerings %q, but it is listed as %q", instance.ID, s.offerings, instance.Offering)
		}
	}
	return err
}

// repeatsLaunchLate follows the first deletion, which has put the target back to where the latest launch began.
func (s *Suite) repeatsLaunchLate(ctx context.Context) error {
	from, to := s.target, s.target+1
	if err := s.sendLaunch(ctx, s.options.Group, from, to, s.offerings); err != nil {
		return fmt.Errorf("expected the repeat of request %q to succeed, but got: %w", s.requestID, err)
	}
	err := s.unchanged(ctx)
	if err != nil {
		s.noteOrder(to, nil)
	}
	return err
}

func (s *Suite) rejectsUnknownOffering(ctx context.Context) error {
	s.newRequest()
	err := s.sendLaunch(ctx, s.options.Group, s.target, s.target+1, []string{nonexistent})
	return s.rejectedOrder(ctx, "a launch of an unknown offering", s.target+1, err, cloudprovider.ErrRefused)
}

func (s *Suite) rejectsPlainGrowth(ctx context.Context) error {
	err := s.sendPlainResize(ctx, s.options.Group, s.target, s.target+1)
	return s.rejectedOrder(ctx, "a resize that grows the group", s.target+1, err, cloudprovider.ErrRefused)
}
