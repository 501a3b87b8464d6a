package session

import (
	"slices"

	"google.golang.org/protobuf/proto"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plimsoll-autoscaler/plimsoll/internal/config"
	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	"github.com/plimsoll-autoscaler/plimsoll/internal/wire"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// capabilities is what a session's controller can do beyond the first release's.
type capabilities []plimsollv1.Capability

func (c capabilities) lack(wanted plimsollv1.Capability) bool { return !slices.Contains(c, wanted) }

// restrictSettings turns off what the controller would veto, and warns of each setting that has no effect.
func (c capabilities) restrictSettings(settings config.Planning) (_ config.Planning, warnings []*plimsollv1.Reason) {
	if settings.Removal.EvictLocalStoragePods && c.lack(plimsollv1.Capability_CAPABILITY_EVICT_LOCAL_STORAGE_PODS) {
		settings.Removal.EvictLocalStoragePods = false
		warnings = append(warnings, reason.ControllerLacks.With("detail", "follow planning.removal.evictLocalStoragePods"))
	}
	if settings.Removal.SurgeBeforeEvict && c.lack(plimsollv1.Capability_CAPABILITY_SURGE) {
		settings.Removal.SurgeBeforeEvict = false
		warnings = append(warnings, reason.ControllerLacks.With("detail", "follow planning.removal.surgeBeforeEvict"))
	}
	if settings.Removal.LoadBalancerWait != nil && c.lack(plimsollv1.Capability_CAPABILITY_DRAIN_TERMS) {
		warnings = append(warnings, reason.ControllerLacks.With("detail", "follow planning.removal.loadBalancerWait"))
	}
	if len(settings.Removal.Repair) > 0 && c.lack(plimsollv1.Capability_CAPABILITY_NODE_CONDITIONS) {
		warnings = append(warnings, reason.ControllerLacks.With("detail", "send the conditions that planning.removal.repair names"))
	}
	if len(settings.Removal.DeadlineOverrides) > 0 && c.lack(plimsollv1.Capability_CAPABILITY_OVERRIDES) {
		settings.Removal.DeadlineOverrides = nil
		warnings = append(warnings, reason.OverridesNotAllowed.With())
	}
	if c.lack(plimsollv1.Capability_CAPABILITY_STEERING) {
		if hold := settings.BurstHold; hold != nil && hold.Duration > 0 {
			warnings = append(warnings, reason.ControllerLacks.With("detail", "follow planning.burstHold"))
		}
		settings.BurstHold = &metav1.Duration{}
	}
	return settings, warnings
}

// restrictGroups puts on hold the groups that the controller cannot grow, so that their demand goes to others.
func (c capabilities) restrictGroups(groups []*plimsollv1.NodeGroup) []*plimsollv1.NodeGroup {
	if !c.lack(plimsollv1.Capability_CAPABILITY_CATALOGUES) {
		return groups
	}
	groups = slices.Clone(groups)
	for i, group := range groups {
		if wire.HasCatalogue(group) {
			groups[i] = wire.WithoutOfferings(group)
			groups[i].Offerings = group.GetOfferings()
			groups[i].Hold = &plimsollv1.Hold{
				Scope: plimsollv1.HoldScope_HOLD_SCOPE_ALL, Message: "the controller is too old to launch from a catalogue; upgrade it",
			}
		}
	}
	return groups
}

// restrictPlan leaves out what the controller would ignore, so that the plan on show is the one carried out.
func (c capabilities) restrictPlan(plan *plimsollv1.Plan) {
	if c.lack(plimsollv1.Capability_CAPABILITY_CATALOGUES) {
		plan.NodeLabels = nil
	}
	if c.lack(plimsollv1.Capability_CAPABILITY_FINISHING_NODES) {
		plan.FinishingNodes = nil
	}
	if c.lack(plimsollv1.Capability_CAPABILITY_BATCH) {
		plan.CapacityStatuses = nil
	}
	// A controller that took such a drain for a whole one could evict pods that only the backend knows must stay.
	if c.lack(plimsollv1.Capability_CAPABILITY_PARTIAL_DRAINS) {
		plan.Removals = slices.DeleteFunc(slices.Clone(plan.GetRemovals()), (*plimsollv1.Removal).GetPartial)
	}
	if c.lack(plimsollv1.Capability_CAPABILITY_DRAIN_TERMS) {
		plan.Removals = withoutDrainTerms(plan.GetRemovals())
	}
}

// withoutDrainTerms copies what it changes, since the planner shares both the list and its entries.
func withoutDrainTerms(removals []*plimsollv1.Removal) []*plimsollv1.Removal {
	removals = slices.Clone(removals)
	for i, removal := range removals {
		if removal.GetExpectedPods() != nil || removal.GetLoadBalancerWait() != nil {
			removals[i] = proto.CloneOf(removal)
			removals[i].ExpectedPods, removals[i].LoadBalancerWait, removals[i].Interrupted = nil, nil, false
		}
	}
	return removals
}

// planning returns the settings in force for this session's controller.
func (s *session) planning() config.Planning {
	settings, warnings := s.capabilities.restrictSettings(s.hub.Planning())
	for _, warning := range warnings {
		if !slices.ContainsFunc(s.settingWarnings, func(old *plimsollv1.Reason) bool { return proto.Equal(old, warning) }) {
			s.log.Warn(warning.GetMessage(), "code", warning.GetCode())
		}
	}
	s.settingWarnings = warnings
	return settings
}
