package template

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/stored"
)

// Type is the offerings of one instance type, which differ only in labels. It learns as a group does, but none of those labels.
type Type struct {
	*Group
	// Name is the instance type's, or empty.
	Name string

	key       string
	offerings []*Offering
	// common holds the labels that all of its offerings have, and varying the keys of the others.
	common  map[string]string
	varying map[string]bool
	// kin is equal for the types that are set up alike: those of one system, with the same kinds of equipment.
	kin string
	// builtFrom and inherited are what the offerings' templates were last made of.
	builtFrom, inherited *stored.NodeSpec
	// inheritedAt is when the newest node of its kin was created.
	inheritedAt time.Time
}

// typeKey tells apart the offerings that share a type's name and not its size, so that a restated size is learned afresh.
func typeKey(wire *plimsollv1.Offering, labels map[string]string) string {
	t := wire.GetTemplate()
	// A message that has been received can be encoded.
	encoded, _ := proto.MarshalOptions{Deterministic: true}.Marshal(&plimsollv1.NodeTemplate{
		Taints: t.GetTaints(), Allocatable: t.GetAllocatable(), Devices: t.GetDevices(), AttachLimits: t.GetAttachLimits(), DeclaredFeatures: t.GetDeclaredFeatures(),
	})
	return fmt.Sprintf("%s#%x", labels[corev1.LabelInstanceTypeStable], reason.Digest(string(encoded), labels[corev1.LabelOSStable], labels[corev1.LabelArchStable]))
}

func newType(key string, labels map[string]string) *Type {
	t := &Type{Name: labels[corev1.LabelInstanceTypeStable], key: key, common: overlay(labels), varying: map[string]bool{}}
	maps.DeleteFunc(t.common, func(key, _ string) bool { return followsPurchase(key) })
	return t
}

func (t *Type) add(o *Offering, labels map[string]string) {
	o.Type = t
	t.offerings = append(t.offerings, o)
	maps.DeleteFunc(t.common, func(key, value string) bool {
		other, has := labels[key]
		if !has || other != value {
			t.varying[key] = true
		}
		return t.varying[key]
	})
	for key := range labels {
		if _, common := t.common[key]; !common {
			t.varying[key] = true
		}
	}
}

func (t *Type) varies(key string) bool { return t.varying[key] || followsPurchase(key) }

// anyZone stands, in a type's labels, for the zone of each offering.
const anyZone = "(its zone)"

// generalise takes out of what nodes have shown all that holds for their offerings alone. It keeps the further names
// of the zone label, such as a CSI driver's, so that the next node is waited for until it has them.
func (t *Type) generalise(labels map[string]string) {
	for key := range labels {
		if namesZone(key) && key != corev1.LabelTopologyZone {
			labels[key] = anyZone
		} else if t.varies(key) {
			delete(labels, key)
		}
	}
}

// state lays what the offerings share over the template of their group.
func (t *Type) state(of *Group, learned *stored.Template) {
	base, own := of.provided, t.offerings[0].Wire.GetTemplate()
	settings := of.settings
	if settings.Stated != nil {
		stated := *settings.Stated
		stated.Labels, stated.Zones = nil, nil
		settings.Stated = &stated
	}
	t.Group = NewGroup(of.id, of.cluster, learned)
	t.ofType = t
	t.Configure(settings)
	t.Provide(&plimsollv1.NodeTemplate{
		Labels: t.common, Taints: slices.Concat(base.GetTaints(), own.GetTaints()),
		Allocatable: overlay(base.GetAllocatable(), own.GetAllocatable()), AttachLimits: overlay(base.GetAttachLimits(), own.GetAttachLimits()),
		Devices: slices.Concat(base.GetDevices(), own.GetDevices()), DeclaredFeatures: slices.Concat(base.GetDeclaredFeatures(), own.GetDeclaredFeatures()),
	})
	equipment := slices.DeleteFunc(slices.Sorted(maps.Keys(t.provided.GetAllocatable())), func(name string) bool { return !model.IsExtended(name) })
	t.kin = fmt.Sprint(t.common[corev1.LabelOSStable], len(t.provided.GetDevices()) > 0, strings.Join(equipment, " "))
}

// TrialDue is Group.TrialDue. What a type has only inherited has been confirmed by the nodes of several others.
func (t *Type) TrialDue() time.Time {
	if t.inherited != nil {
		return t.inheritedAt.Add(t.settings.Waits.Recheck)
	}
	return t.Group.TrialDue()
}

// buildOfferings makes the templates again, if need be. A type that has had no node inherits what is shared by its kin.
func (t *Type) buildOfferings(shared *stored.NodeSpec) {
	if t.learned.Seen != nil {
		shared = nil
	}
	if t.builtFrom == t.Spec && equality.Semantic.DeepEqual(t.inherited, shared) {
		return
	}
	t.builtFrom, t.inherited = t.Spec, shared
	var believed, hoped *stored.NodeSpec
	switch {
	case len(t.Zones) == 0:
	case shared != nil:
		believed = inherit(t.Spec, shared)
		if len(shared.Taints) > 0 {
			hoped = graft(believed, t.Spec, []stored.Aspect{allTaints})
		}
	default:
		believed, hoped = t.Spec, t.hopedFor(t.Spec)
	}
	for _, o := range t.offerings {
		if !o.Excluded {
			stated := o.Labels()
			o.Template, o.Trial = o.build(believed, stated), o.build(hoped, stated)
		}
	}
}

func inherit(stated, shared *stored.NodeSpec) *stored.NodeSpec {
	spec := *stated
	spec.Labels, spec.AttachLimits = overlay(shared.Labels, stated.Labels), overlay(shared.AttachLimits, stated.AttachLimits)
	spec.Taints, spec.Overhead = slices.Concat(stated.Taints, shared.Taints), shared.Overhead
	if len(shared.Features) > 0 {
		spec.Features = shared.Features
	}
	return &spec
}

// share finds, for each kin, what its nodes have shown that nobody stated. Otherwise a taint that every node is born with
// would cost one node of each type in the catalogue. A label or a taint must be on all of the types seen, and on two at least.
func (c *Catalogue) share() map[string]*stored.NodeSpec {
	byKin := map[string]*stored.NodeSpec{}
	witnesses, newest := map[string]int{}, map[string]time.Time{}
	for _, t := range c.Taught() {
		seen, shared := t.learned.Seen, byKin[t.kin]
		if shared == nil {
			shared = &stored.NodeSpec{Labels: overlay(seen.Labels), Taints: slices.Clone(seen.Taints), AttachLimits: map[string]int32{}, Features: seen.Features}
			byKin[t.kin] = shared
		}
		maps.DeleteFunc(shared.Labels, func(key, value string) bool {
			_, stated := t.common[key]
			return stated || seen.Labels[key] != value
		})
		shared.Taints = slices.DeleteFunc(shared.Taints, func(taint corev1.Taint) bool {
			return hasTaint(t.stated.Taints, taint) || !hasTaint(seen.Taints, taint)
		})
		for driver, limit := range seen.AttachLimits {
			shared.AttachLimits[driver] = min(limit, cmp.Or(shared.AttachLimits[driver], limit))
		}
		shared.Overhead = overlay(seen.Overhead, shared.Overhead)
		witnesses[t.kin]++
		if t.learned.Newest.After(newest[t.kin]) {
			newest[t.kin] = t.learned.Newest
		}
	}
	for kin, shared := range byKin {
		if witnesses[kin] < 2 {
			shared.Labels, shared.Taints = nil, nil
		}
	}
	for _, t := range c.types {
		t.inheritedAt = newest[t.kin]
	}
	return byKin
}
