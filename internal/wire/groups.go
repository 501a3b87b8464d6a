// Package wire converts between the provider contract's plain types and the API's messages and errors.
package wire

import (
	"math"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

var states = map[cloudprovider.InstanceState]plimsollv1.InstanceState{
	cloudprovider.InstanceCreating: plimsollv1.InstanceState_INSTANCE_STATE_CREATING,
	cloudprovider.InstanceRunning:  plimsollv1.InstanceState_INSTANCE_STATE_RUNNING,
	cloudprovider.InstanceDeleting: plimsollv1.InstanceState_INSTANCE_STATE_DELETING,
}

// EncodeGroup returns a group's message, which shares the template's string maps.
// Revisions and the times of failures are left to the caller.
func EncodeGroup(group cloudprovider.NodeGroup) *plimsollv1.NodeGroup {
	encoded := &plimsollv1.NodeGroup{
		Id:          group.ID,
		MinSize:     Int32(group.MinSize),
		MaxSize:     Int32(group.MaxSize),
		TargetSize:  Int32(group.TargetSize),
		HourlyPrice: group.HourlyPrice,
		Template:    encodeTemplate(group.Template),
		Instances:   convertAll(group.Instances, encodeInstance),
		Error:       EncodeFailure(group.Err),
		Hold:        encodeHold(group.Hold),
		Shortages:   convertAll(group.Shortages, encodeShortage),
		ReadTime:    encodeTime(group.Read),
	}
	if catalogue := group.Catalogue; catalogue != nil {
		encoded.CatalogueVersion, encoded.Offerings = catalogue.Version, convertAll(catalogue.Offerings, encodeOffering)
		// With neither a version nor offerings it would pass for no catalogue.
		if !HasCatalogue(encoded) {
			encoded.CatalogueVersion = "empty"
		}
	}
	return encoded
}

// DecodeGroup is the inverse of EncodeGroup.
func DecodeGroup(group *plimsollv1.NodeGroup) cloudprovider.NodeGroup {
	decoded := cloudprovider.NodeGroup{
		ID:         group.GetId(),
		MinSize:    int(group.GetMinSize()),
		MaxSize:    int(group.GetMaxSize()),
		TargetSize: int(group.GetTargetSize()),
		Template:   decodeTemplate(group.GetTemplate()),
		Instances:  convertAll(group.GetInstances(), decodeInstance),
		Err:        DecodeFailure(group.GetError()),
		Shortages:  convertAll(group.GetShortages(), decodeShortage),
		Read:       decodeTime(group.GetReadTime()),
	}
	if HasCatalogue(group) {
		decoded.Catalogue = &cloudprovider.Catalogue{Version: group.GetCatalogueVersion(), Offerings: convertAll(group.GetOfferings(), decodeOffering)}
	}
	if group != nil {
		decoded.HourlyPrice = group.HourlyPrice
	}
	if hold := group.GetHold(); hold != nil {
		decoded.Hold = &cloudprovider.Hold{Message: hold.GetMessage(), AllowsGrowth: hold.GetScope() == plimsollv1.HoldScope_HOLD_SCOPE_REMOVALS}
	}
	return decoded
}

// Int32 clamps, so that a huge size cannot wrap around to a plausible one.
func Int32(n int) int32 {
	return int32(min(max(n, math.MinInt32), math.MaxInt32))
}

func encodeHold(hold *cloudprovider.Hold) *plimsollv1.Hold {
	switch {
	case hold == nil:
		return nil
	case hold.AllowsGrowth:
		return &plimsollv1.Hold{Scope: plimsollv1.HoldScope_HOLD_SCOPE_REMOVALS, Message: validText(hold.Message)}
	}
	return &plimsollv1.Hold{Scope: plimsollv1.HoldScope_HOLD_SCOPE_ALL, Message: validText(hold.Message)}
}

func encodeInstance(instance cloudprovider.Instance) *plimsollv1.Instance {
	encoded := &plimsollv1.Instance{
		Id: instance.ID, ProviderId: instance.ProviderID, State: states[instance.State], Failure: EncodeFailure(instance.Failure),
		CreateTime: encodeTime(instance.Created), Drift: validText(instance.Drift), OfferingId: instance.Offering,
	}
	if notice := instance.Notice; notice != nil {
		encoded.Notice = &plimsollv1.Notice{Message: validText(notice.Message), DeadlineTime: encodeTime(notice.Deadline)}
	}
	return encoded
}

func decodeInstance(instance *plimsollv1.Instance) cloudprovider.Instance {
	decoded := cloudprovider.Instance{
		ID: instance.GetId(), ProviderID: instance.GetProviderId(), Failure: DecodeFailure(instance.GetFailure()),
		Created: decodeTime(instance.GetCreateTime()), Drift: instance.GetDrift(), Offering: instance.GetOfferingId(),
	}
	if notice := instance.GetNotice(); notice != nil {
		decoded.Notice = &cloudprovider.Notice{Message: notice.GetMessage(), Deadline: decodeTime(notice.GetDeadlineTime())}
	}
	for plain, encoded := range states {
		if encoded == instance.GetState() {
			decoded.State = plain
		}
	}
	return decoded
}

// encodeTime leaves the zero time unset.
func encodeTime(t time.Time) *timestamppb.Timestamp {
	if t.IsZero() {
		return nil
	}
	return timestamppb.New(t)
}

func decodeTime(t *timestamppb.Timestamp) time.Time {
	if !t.IsValid() {
		return time.Time{}
	}
	return t.AsTime()
}

func encodeTemplate(template *cloudprovider.NodeTemplate) *plimsollv1.NodeTemplate {
	if template == nil {
		return nil
	}
	return &plimsollv1.NodeTemplate{
		Labels: template.Labels,
		Taints: convertAll(template.Taints, func(t cloudprovider.Taint) *plimsollv1.Taint {
			return &plimsollv1.Taint{Key: t.Key, Value: t.Value, Effect: t.Effect}
		}),
		Allocatable: template.Allocatable,
		Devices: convertAll(template.Devices, func(d cloudprovider.DeviceSet) *plimsollv1.DeviceSet {
			return &plimsollv1.DeviceSet{Driver: d.Driver, Count: Int32(d.Count), Attributes: d.Attributes, Capacity: d.Capacity}
		}),
		AttachLimits:     convertValues(template.AttachLimits, Int32),
		DeclaredFeatures: template.DeclaredFeatures,
		Zones:            template.Zones,
	}
}

func decodeTemplate(template *plimsollv1.NodeTemplate) *cloudprovider.NodeTemplate {
	if template == nil {
		return nil
	}
	return &cloudprovider.NodeTemplate{
		Labels: template.GetLabels(),
		Taints: convertAll(template.GetTaints(), func(t *plimsollv1.Taint) cloudprovider.Taint {
			return cloudprovider.Taint{Key: t.GetKey(), Value: t.GetValue(), Effect: t.GetEffect()}
		}),
		Allocatable: template.GetAllocatable(),
		Devices: convertAll(template.GetDevices(), func(d *plimsollv1.DeviceSet) cloudprovider.DeviceSet {
			return cloudprovider.DeviceSet{Driver: d.GetDriver(), Count: int(d.GetCount()), Attributes: d.GetAttributes(), Capacity: d.GetCapacity()}
		}),
		AttachLimits:     convertValues(template.GetAttachLimits(), func(n int32) int { return int(n) }),
		DeclaredFeatures: template.GetDeclaredFeatures(),
		Zones:            template.GetZones(),
	}
}

func convertAll[From, To any](items []From, convert func(From) To) []To {
	if len(items) == 0 {
		return nil
	}
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

func convertValues[From, To any](items map[string]From, convert func(From) To) map[string]To {
	if len(items) == 0 {
		return nil
	}
	converted := make(map[string]To, len(items))
	for key, item := range items {
		converted[key] = convert(item)
	}
	return converted
}
