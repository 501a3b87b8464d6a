package template

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/plimsoll-autoscaler/plimsoll/internal/config"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/stored"
)

// idleTypes is for how many types without a node the lessons are kept.
const idleTypes = 16

// Catalogue keeps the templates of a group's offerings. Nodes teach their instance type, whatever their zone and capacity type.
type Catalogue struct {
	// Offerings is in the provider's order, with each ID once.
	Offerings []*Offering

	// group has what the offerings are laid over, and basis is its stated spec when they were.
	group *Group
	basis *stored.NodeSpec
	wires []*plimsollv1.Offering
	// provided is the list that Offerings was made from.
	provided []*plimsollv1.Offering
	types    []*Type
	learned  *map[string]*stored.Template
}

// NewCatalogue returns an empty catalogue, which keeps what it learns in learned.
func NewCatalogue(group *Group, learned *map[string]*stored.Template) *Catalogue {
	return &Catalogue{group: group, learned: learned}
}

// Provide takes the provider's latest offerings. A list that keeps its identity costs nothing.
func (c *Catalogue) Provide(wires []*plimsollv1.Offering) { c.wires = wires }

// Refresh brings the offerings up to date, and reports whether any has changed. It follows the group's own Refresh.
func (c *Catalogue) Refresh(now time.Time) (changed bool) {
	sameList := len(c.wires) == len(c.provided) && (len(c.wires) == 0 || &c.wires[0] == &c.provided[0])
	if changed = !sameList || c.basis != c.group.stated; changed {
		if c.basis != c.group.stated || !c.reprice() {
			c.sortIntoTypes()
		}
		c.basis, c.provided = c.group.stated, c.wires
	}
	taught := false
	for _, t := range c.types {
		t.Refresh(now)
		taught = taught || t.Spec != t.builtFrom
	}
	if !taught {
		return changed
	}
	shared := c.share()
	for _, t := range c.types {
		t.buildOfferings(shared[t.kin])
	}
	return true
}

// reprice takes in a list that differs only in prices and reserved counts, as spot markets make it do all day. It reports whether it could.
func (c *Catalogue) reprice() bool {
	alike := slices.EqualFunc(c.Offerings, c.wires, func(o *Offering, wire *plimsollv1.Offering) bool {
		return o.Wire.GetId() == wire.GetId() && (o.Wire.Reserved == nil) == (wire.Reserved == nil) && proto.Equal(o.Wire.GetTemplate(), wire.GetTemplate())
	})
	for i := 0; alike && i < len(c.wires); i++ {
		c.Offerings[i].Wire = c.wires[i]
	}
	return alike
}

func (c *Catalogue) sortIntoTypes() {
	c.Offerings, c.types = nil, nil
	byKey, taken := map[string]*Type{}, map[string]bool{"": true}
	for _, wire := range c.wires {
		if taken[wire.GetId()] {
			continue
		}
		taken[wire.GetId()] = true
		o := &Offering{Wire: wire, group: c.group}
		stated := o.Labels()
		o.Excluded = config.Unmet(c.group.settings.Requirements, stated) != nil
		key := typeKey(wire, stated)
		if byKey[key] == nil {
			byKey[key] = newType(key, stated)
			c.types = append(c.types, byKey[key])
		}
		byKey[key].add(o, stated)
		c.Offerings = append(c.Offerings, o)
	}
	for _, t := range c.types {
		t.state(c.group, cmp.Or((*c.learned)[t.key], &stored.Template{}))
	}
	if len(c.types) > 0 {
		maps.DeleteFunc(*c.learned, func(key string, _ *stored.Template) bool { return byKey[key] == nil })
	}
}

// Learn corrects each type by a sample of its nodes. What it reports means the same as for Group.Learn, and Refresh comes next.
func (c *Catalogue) Learn(samples map[*Type]Sample, now time.Time) (changed bool) {
	var idle []*Type
	for _, t := range c.types {
		sample, inUse := samples[t]
		if inUse && t.Learn(sample, now) {
			changed = true
			if *c.learned == nil {
				*c.learned = map[string]*stored.Template{}
			}
			(*c.learned)[t.key] = t.learned
		}
		if !inUse && t.learned.Seen != nil {
			idle = append(idle, t)
		}
	}
	slices.SortStableFunc(idle, func(a, b *Type) int { return b.learned.Newest.Compare(a.learned.Newest) })
	for _, t := range idle[min(len(idle), idleTypes):] {
		delete(*c.learned, t.key)
		t.state(c.group, &stored.Template{})
		t.Refresh(now)
		changed = true
	}
	return changed
}

// Taught returns the types that nodes have taught something.
func (c *Catalogue) Taught() []*Type {
	return slices.DeleteFunc(slices.Clone(c.types), func(t *Type) bool { return t.learned.Seen == nil })
}
