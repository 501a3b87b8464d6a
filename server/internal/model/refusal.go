package model

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/volumes"
)

// Obstacle returns why the pod's claims keep it off every node, or nil.
func (m *Model) Obstacle(pod *Pod) *plimsollv1.Reason {
	switch volume, device := m.blocker(pod); {
	case volume != "":
		return reason.VolumeUnavailable.With("detail", volume)
	case device != "":
		return reason.ClaimUnavailable.With("detail", device)
	}
	return nil
}

// Refusal is Fits with a reason: the first filter that refuses the node, in the scheduler's order, or nil.
func (m *Model) Refusal(pod *Pod, node *Node) *plimsollv1.Reason {
	m.meter.Spend(100)
	if obstacle := m.Obstacle(pod); obstacle != nil {
		return obstacle
	}
	for _, filter := range []func(*Pod, *Node) *plimsollv1.Reason{
		m.staticRefusal, m.roomRefusal, m.volumeRefusal, neighbourRefusal, m.deviceRefusal,
	} {
		if refusal := filter(pod, node); refusal != nil {
			return refusal
		}
	}
	return nil
}

func (m *Model) staticRefusal(pod *Pod, node *Node) *plimsollv1.Reason {
	p := pod.Need.placement
	switch v := m.verdict(p, node.look); {
	case v&refusedCordon != 0:
		return reason.NodeCordoned.With()
	case v&refusedName != 0:
		return reason.OtherNodeNamed.With("node", p.nodeName)
	case v&refusedTaint != 0:
		return reason.UntoleratedTaint.With("taint", p.untolerated(node.object).ToString())
	case v&refusedAffinity != 0:
		return reason.NodeAffinityMismatch.With("rule", unmetRule(&pod.Class.Object.Spec, node.Labels()))
	case v&refusedFeatures != 0:
		return reason.FeatureMissing.With("feature", p.missingFeature(node.object))
	case pod.Need.Group != "" && pod.Need.Group != node.GroupID:
		return reason.NodeAffinityMismatch.With("rule", "group "+pod.Need.Group)
	}
	return nil
}

func unmetRule(spec *corev1.PodSpec, nodeLabels map[string]string) string {
	for _, key := range slices.Sorted(maps.Keys(spec.NodeSelector)) {
		if value, set := nodeLabels[key]; !set || value != spec.NodeSelector[key] {
			return key + "=" + spec.NodeSelector[key]
		}
	}
	var terms []string
	for _, term := range requiredTerms(spec) {
		var parts []string
		for _, r := range slices.Concat(term.MatchExpressions, term.MatchFields) {
			parts = append(parts, strings.TrimSpace(fmt.Sprint(r.Key, " ", r.Operator, " ", strings.Join(r.Values, ","))))
		}
		terms = append(terms, strings.Join(parts, " and "))
	}
	return strings.Join(terms, ", or ")
}

func (m *Model) roomRefusal(pod *Pod, node *Node) *plimsollv1.Reason {
	if port := pod.Class.portInUse(node); port != nil {
		return reason.HostPortInUse.With("port", fmt.Sprint(port.port, "/", port.protocol))
	}
	for _, request := range pod.Need.Requests {
		r, free := request.Resource, node.Free.Of(request.Resource)
		if free >= request.Amount {
			continue
		}
		name, needed := m.ResourceName(r), m.Format(r, request.Amount)
		switch {
		case node.Wire != nil:
			return reason.InsufficientResource.With("resource", name, "needed", needed, "available", m.Format(r, free))
		case node.Allocatable.Of(r) == 0:
			return reason.TemplateLacksResource.With("resource", name, "needed", needed, "group", node.Origin())
		}
		return reason.NodeTooSmall.With("resource", name, "needed", needed, "available", m.Format(r, free), "group", node.Origin())
	}
	return nil
}

func (m *Model) volumeRefusal(pod *Pod, node *Node) *plimsollv1.Reason {
	if !pod.Class.hasVolumes {
		return nil
	}
	switch refusal, subject := m.volumes.Check(m.resolve(pod).volumes, m.site(node)); refusal {
	case volumes.DiskInUse:
		return reason.DiskInUse.With("volume", subject)
	case volumes.DriverMissing:
		return reason.DriverMissing.With("driver", subject)
	case volumes.AttachLimit:
		return reason.AttachLimit.With("driver", subject, "limit", fmt.Sprint(node.Drivers.Limits[subject]))
	case volumes.OutOfReach:
		return reason.VolumeOutOfReach.With("volume", subject)
	case volumes.Unbindable:
		return reason.VolumeUnbindable.With("class", subject)
	case volumes.OtherZone:
		return reason.VolumeInOtherZone.With("volume", subject)
	default:
		return nil
	}
}

func neighbourRefusal(pod *Pod, node *Node) *plimsollv1.Reason {
	c := pod.Class
	if rule := c.skewedBy(node); rule != nil {
		if rule.key.domainOf(node) == noDomain {
			return reason.SpreadLabelMissing.With("key", rule.key.name)
		}
		return reason.TopologySkew.With("key", rule.key.name, "skew", fmt.Sprint(rule.skew(node)), "limit", fmt.Sprint(rule.maxSkew))
	}
	if term := c.unattracted(node); term != nil {
		return reason.PodAffinityUnmet.With("key", term.key.name, "selector", term.set.describe())
	}
	if term := occupied(c.avoids, node); term != nil {
		return reason.PodAntiAffinity.With("key", term.key.name, "selector", term.set.describe())
	}
	if c.repelledBy(node) != nil {
		return reason.RepelledByPod.With()
	}
	return nil
}

func (s *podSet) describe() string {
	parts := make([]string, len(s.matchers))
	for i, matcher := range s.matchers {
		parts[i] = "{" + selectorText(matcher.labels) + "}"
	}
	return strings.Join(parts, " and ")
}

func (m *Model) deviceRefusal(pod *Pod, node *Node) *plimsollv1.Reason {
	if !pod.Class.hasDevices {
		return nil
	}
	request := m.resolve(pod).devices
	if !request.Reaches(node.Devices, node.object) {
		return reason.ClaimElsewhere.With()
	}
	if !m.devices.CanAllocate(request, node.Devices, node.object) {
		used, total := node.Devices.Use()
		return reason.DevicesUnavailable.With("class", request.Classes(), "needed", strconv.Itoa(request.Devices()), "available", strconv.Itoa(total-used))
	}
	return nil
}
