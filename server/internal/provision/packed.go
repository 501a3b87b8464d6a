package provision

import (
	"math"
	"slices"
	"unique"

	"github.com/plimsoll-autoscaler/plimsoll/server/internal/inventory"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/packing"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/placement"
)

// Likeness is by how much two groups' costs may differ, and roomLikeness their room, for them to be
// balanced against each other. Real nodes of one type differ a little in allocatable memory.
const (
	Likeness     = 0.002
	roomLikeness = 0.02
)

// item is batches whose pods the solver need not tell apart.
type item struct {
	batches []*placement.Batch
	count   int
}

// kind is offerings whose nodes the solver need not tell apart.
type kind struct {
	offerings []*inventory.Offering
	room      []int64
	holds     []int
}

// providePacked has the solver choose the cheapest mix of nodes, and then places the pods in the model.
// The solver sees only sizes. Whatever the model refuses is left for provideOneByOne.
func (o *Order) providePacked(batches []*placement.Batch, offerings []*inventory.Offering) {
	items := itemize(batches)
	if len(items) == 0 {
		return
	}
	dimensions := dimensionsOf(items)
	problem := &packing.Problem{Limits: o.growth.Left, Meter: o.model.Meter()}
	for _, it := range items {
		var requests model.Amounts
		requests.Add(it.batches[0].Need().Requests, 1)
		deviceCount, attachments := o.model.Claimed(it.batches[0].Rest()[0])
		problem.Items = append(problem.Items, packing.Item{Count: it.count, Size: project(requests, dimensions, int64(deviceCount), int64(attachments))})
	}
	kinds := o.kindsOf(offerings, items, problem.Items, dimensions)
	for _, k := range kinds {
		most := 0
		for i, each := range k.offerings {
			if i == 0 || each.Group != k.offerings[i-1].Group {
				most += o.growth.Available(each.Group)
			}
		}
		problem.Kinds = append(problem.Kinds, packing.Kind{Price: k.offerings[0].Group.Cost, Room: k.room, Most: most, Uses: k.offerings[0].Group.Uses})
		for i, holds := range k.holds {
			problem.Items[i].PerBin = append(problem.Items[i].PerBin, holds)
		}
	}
	if len(kinds) == 0 {
		return
	}
	for _, bin := range packing.Solve(problem, o.effort) {
		for range bin.Repeat {
			if !o.build(kinds[bin.Kind], bin.Shares, items) {
				break
			}
		}
	}
}

func itemize(batches []*placement.Batch) (items []*item) {
	type likeKey struct {
		need  unique.Handle[string]
		shape model.ClaimShape
		class *model.Class
	}
	found := map[likeKey]*item{}
	for _, b := range batches {
		if b.Left() == 0 || b.Class().TopologyDependent() {
			continue
		}
		key := likeKey{need: b.Need().Key, shape: b.Shape}
		if !b.Class().FreeOfInterPodRules() {
			key.class = b.Class()
		}
		it := found[key]
		if it == nil {
			it = &item{}
			found[key] = it
			items = append(items, it)
		}
		it.batches = append(it.batches, b)
		it.count += b.Left()
	}
	return items
}

// sample returns enough of the item's pods to fill any node.
func (it *item) sample() []*model.Pod {
	const enough = 512
	pods := slices.Clip(it.batches[0].Rest())
	for i := 1; i < len(it.batches) && len(pods) < enough && it.batches[0].Class().HasClaims(); i++ {
		pods = append(pods, it.batches[i].Rest()...)
	}
	return pods
}

func dimensionsOf(items []*item) (dimensions []model.Resource) {
	for _, it := range items {
		for _, request := range it.batches[0].Need().Requests {
			if !slices.Contains(dimensions, request.Resource) {
				dimensions = append(dimensions, request.Resource)
			}
		}
	}
	return dimensions
}

// project lists the amounts of the dimensions, and then the devices and the attachments.
func project(amounts model.Amounts, dimensions []model.Resource, deviceCount, attachments int64) []int64 {
	vector := make([]int64, 0, len(dimensions)+2)
	for _, r := range dimensions {
		vector = append(vector, max(amounts.Of(r), 0))
	}
	return append(vector, deviceCount, attachments)
}

func (o *Order) kindsOf(offerings []*inventory.Offering, items []*item, sizes []packing.Item, dimensions []model.Resource) (kinds []*kind) {
	samples := make([][]*model.Pod, len(items))
	for i, it := range items {
		samples[i] = it.sample()
	}
	for _, each := range offerings {
		if o.growth.Available(each.Group) == 0 {
			continue
		}
		k := o.probe(each, samples, sizes, dimensions)
		if k == nil {
			continue
		}
		like := slices.IndexFunc(kinds, k.isLike)
		if like < 0 {
			kinds = append(kinds, k)
			continue
		}
		kinds[like].offerings = append(kinds[like].offerings, each)
		for d, room := range k.room {
			kinds[like].room[d] = min(kinds[like].room[d], room)
		}
	}
	return kinds
}

// probe tries each item on an empty node of the offering. It returns nil if none fits.
func (o *Order) probe(from *inventory.Offering, samples [][]*model.Pod, sizes []packing.Item, dimensions []model.Resource) *kind {
	if !slices.ContainsFunc(samples, func(pods []*model.Pod) bool { return o.model.Admits(from.Template, pods[0]) }) {
		return nil
	}
	defer o.model.Rollback(o.model.Mark())
	node := o.model.AddNode(from.Template)
	_, deviceCount := node.Devices.Use()
	attachments := int32(math.MaxInt32)
	for _, limit := range from.Group.Templates.Spec.AttachLimits {
		attachments = min(attachments, limit)
	}
	k := &kind{offerings: []*inventory.Offering{from}, room: project(node.Free, dimensions, int64(deviceCount), int64(attachments)), holds: make([]int, len(samples))}
	for i, pods := range samples {
		k.holds[i] = o.capacity(pods, node)
		// Devices can be shared, or come from a shared pool, and drivers differ in their limits.
		for d := len(dimensions); d < len(k.room); d++ {
			k.room[d] = max(k.room[d], sizes[i].Size[d]*int64(k.holds[i]))
		}
	}
	if slices.Max(k.holds) == 0 {
		return nil
	}
	return k
}

func (k *kind) isLike(other *kind) bool {
	a, b := k.offerings[0].Group, other.offerings[0].Group
	return math.Abs(a.Cost-b.Cost) <= a.Cost*Likeness && slices.Equal(k.holds, other.holds) &&
		slices.EqualFunc(k.room, other.room, NearlyEqual) && slices.EqualFunc(a.Uses, b.Uses, NearlyEqual)
}

// NearlyEqual reports whether two nodes' amounts differ by no more than those of one type do.
func NearlyEqual(x, y int64) bool { return math.Abs(float64(x-y)) <= float64(x)*roomLikeness }

// build adds one node of a kind with its share of the pods, and reports whether it took any.
func (o *Order) build(k *kind, shares []packing.Share, items []*item) bool {
	var chosen *inventory.Offering
	for _, each := range k.offerings {
		if o.growth.Available(each.Group) > 0 && (chosen == nil || o.growth.CompareSize(each, chosen) < 0) {
			chosen = each
		}
	}
	if chosen == nil {
		return false
	}
	mark := o.model.Mark()
	node := o.model.AddNode(chosen.Template)
	for _, share := range shares {
		it := items[share.Item]
		it.batches = placement.PlaceSome(o.model, it.batches, node, share.Count)
	}
	if len(node.Scheduled()) == 0 {
		o.model.Rollback(mark)
		return false
	}
	o.keep(chosen, node)
	return true
}
