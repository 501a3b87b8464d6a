package provision

import (
	"math"
	"slices"
	"unique"

	corev1 "k8s.io/api/core/v1"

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

// item is lots whose pods the solver need not tell apart.
type item struct {
	lots  []*lot
	count int
}

func (it *item) batch() *placement.Batch { return it.lots[0].batch }

// kind is offerings whose nodes the solver need not tell apart.
type kind struct {
	offerings []*inventory.Offering
	room      []int64
	holds     []int
	zone      string
}

// pack orders for some lots, and for the batches that depend on no other node's pods, rank by rank.
func (o *Order) pack(batches []*placement.Batch, lots []*lot, ranks [][]*inventory.Offering) {
	independent := slices.DeleteFunc(slices.Clone(batches), func(b *placement.Batch) bool { return b.Class().TopologyDependent() })
	for _, offerings := range ranks {
		// The solver may have used up the best offerings, and left pods for the next best.
		for before := -1; before < len(o.Nodes); {
			before = len(o.Nodes)
			placement.FillAll(o.model, independent, o.ordered())
			all := slices.Clone(lots)
			for _, l := range lots {
				l.fill(o.model, o.ordered())
			}
			for _, b := range independent {
				all = append(all, &lot{batch: b, count: b.Left()})
			}
			o.solve(itemize(all), offerings)
		}
	}
}

// solve has the solver choose the cheapest mix of nodes, and then places the pods in the model.
// The solver sees only sizes. Whatever the model refuses is left for provideOneByOne.
func (o *Order) solve(items []*item, offerings []*inventory.Offering) {
	if len(items) == 0 {
		return
	}
	dimensions := dimensionsOf(items)
	problem := &packing.Problem{Limits: o.growth.Left, Meter: o.model.Meter()}
	for _, it := range items {
		var requests model.Amounts
		requests.Add(it.batch().Need().Requests, 1)
		deviceCount, attachments := o.model.Claimed(it.batch().Rest()[0])
		problem.Items = append(problem.Items, packing.Item{Count: it.count, Size: project(requests, dimensions, int64(deviceCount), int64(attachments))})
	}
	kinds := o.kindsOf(offerings, items, problem.Items, dimensions)
	if len(kinds) == 0 {
		return
	}
	for i := range problem.Items {
		problem.Items[i].PerBin = make([]int, len(kinds))
	}
	for at, k := range kinds {
		most := 0
		for i, each := range k.offerings {
			if i == 0 || each.Terms != k.offerings[i-1].Terms {
				most += o.growth.Available(each)
			}
		}
		problem.Kinds = append(problem.Kinds, packing.Kind{
			Price: k.offerings[0].Cost, Room: k.room, Most: most, Uses: k.offerings[0].Uses, Zone: k.zone,
		})
		for i, holds := range k.holds {
			problem.Items[i].PerBin[at] = holds
		}
	}
	for _, bin := range packing.Solve(problem, o.effort) {
		for range bin.Repeat {
			if !o.build(kinds[bin.Kind], bin.Shares, items) {
				break
			}
		}
	}
}

func itemize(lots []*lot) (items []*item) {
	type likeKey struct {
		need   unique.Handle[string]
		shape  model.ClaimShape
		class  *model.Class
		domain model.Domain
	}
	found := map[likeKey]*item{}
	for _, l := range lots {
		if l.count == 0 {
			continue
		}
		key := likeKey{need: l.batch.Need().Key, shape: l.batch.Shape, domain: l.domain}
		if l.onePerNode || !l.batch.Class().BoundOnlyBySpread() {
			key.class = l.batch.Class()
		}
		it := found[key]
		if it == nil {
			it = &item{}
			found[key] = it
			items = append(items, it)
		}
		it.lots = append(it.lots, l)
		it.count += l.count
	}
	return items
}

// sample returns enough of the item's pods to fill any node.
func (it *item) sample() []*model.Pod {
	const enough = 512
	pods := slices.Clip(it.batch().Rest())
	for i := 1; i < len(it.lots) && len(pods) < enough && it.batch().Class().HasClaims(); i++ {
		pods = append(pods, it.lots[i].batch.Rest()...)
	}
	return pods
}

// placeOn puts up to count of the item's pods on a node.
func (it *item) placeOn(m *model.Model, node *model.Node, count int) {
	for i := 0; i < len(it.lots) && count > 0; i++ {
		count -= it.lots[i].placeOn(m, node, count)
	}
	for len(it.lots) > 0 && it.lots[0].count == 0 {
		it.lots = it.lots[1:]
	}
}

func dimensionsOf(items []*item) (dimensions []model.Resource) {
	for _, it := range items {
		for _, request := range it.batch().Need().Requests {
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
	byDigest := map[uint64][]*kind{}
	for _, each := range offerings {
		if o.growth.Available(each) == 0 {
			continue
		}
		k := o.probe(each, items, samples, sizes, dimensions)
		if k == nil {
			continue
		}
		digest := k.digest()
		at := slices.IndexFunc(byDigest[digest], k.isLike)
		if at < 0 {
			kinds = append(kinds, k)
			byDigest[digest] = append(byDigest[digest], k)
			continue
		}
		like := byDigest[digest][at]
		like.offerings = append(like.offerings, each)
		for d, room := range k.room {
			like.room[d] = min(like.room[d], room)
		}
	}
	return kinds
}

// probe tries each item on an empty node of the offering. It returns nil if none fits.
func (o *Order) probe(from *inventory.Offering, items []*item, samples [][]*model.Pod, sizes []packing.Item, dimensions []model.Resource) *kind {
	if !slices.ContainsFunc(samples, func(pods []*model.Pod) bool { return o.model.Admits(from.Template, pods[0]) }) {
		return nil
	}
	defer o.model.Rollback(o.model.Mark())
	node := o.model.AddNode(from.Template)
	if o.slack != nil {
		o.reserveLostShare(node, o.slack)
	}
	_, deviceCount := node.Devices.Use()
	attachments := int32(math.MaxInt32)
	for _, limit := range from.Template.AttachLimits() {
		attachments = min(attachments, limit)
	}
	k := &kind{offerings: []*inventory.Offering{from}, room: project(node.Free, dimensions, int64(deviceCount), int64(attachments)), holds: make([]int, len(samples))}
	k.zone = node.Labels()[corev1.LabelTopologyZone]
	for i, pods := range samples {
		if items[i].lots[0].admits(node) {
			k.holds[i] = o.capacity(pods, node)
		}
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

// digest is equal for kinds that take the same pods.
func (k *kind) digest() (digest uint64) {
	for _, holds := range k.holds {
		digest = digest*1099511628211 + uint64(holds)
	}
	return digest
}

func (k *kind) isLike(other *kind) bool {
	a, b := k.offerings[0], other.offerings[0]
	return math.Abs(a.Cost-b.Cost) <= a.Cost*Likeness && slices.Equal(k.holds, other.holds) &&
		slices.EqualFunc(k.room, other.room, NearlyEqual) && slices.EqualFunc(a.Uses, b.Uses, NearlyEqual)
}

// NearlyEqual reports whether two nodes' amounts differ by no more than those of one type do.
func NearlyEqual(x, y int64) bool { return math.Abs(float64(x-y)) <= float64(x)*roomLikeness }

// build adds one node of a kind with its share of the pods, and reports whether it took any.
func (o *Order) build(k *kind, shares []packing.Share, items []*item) bool {
	var chosen *inventory.Offering
	for _, each := range k.offerings {
		if o.growth.Available(each) > 0 && (chosen == nil || o.growth.CompareSize(each, chosen) < 0) {
			chosen = each
		}
	}
	if chosen == nil {
		return false
	}
	mark := o.model.Mark()
	node := o.model.AddNode(chosen.Template)
	for _, share := range shares {
		items[share.Item].placeOn(o.model, node, share.Count)
	}
	if len(node.Scheduled()) == 0 {
		o.model.Rollback(mark)
		return false
	}
	o.keep(chosen, node)
	return true
}
