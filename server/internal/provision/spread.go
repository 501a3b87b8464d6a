package provision

import (
	"cmp"
	"math"
	"slices"
	"unique"

	"github.com/plimsoll-autoscaler/plimsoll/server/internal/inventory"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/placement"
)

// lot is some of a batch's pods, for the solver. Those of a spread are confined to one domain.
type lot struct {
	batch *placement.Batch
	count int
	// confined is set if they must go to the domain.
	confined bool
	spread   model.Spread
	domain   model.Domain
	// onePerNode is set if no two of them may share a node.
	onePerNode bool
	// room is how many of them the domain's nodes have the resources for without an order.
	room int
	// perNode is how many of them the smallest new node holds.
	perNode int
}

// burden ranks what one more pod would ask of the domain: room that is there, room on a node that is ordered anyway, or a further node.
func (l *lot) burden() int {
	switch {
	case l.count < l.room:
		return 0
	case (l.count-l.room)%l.perNode > 0:
		return 1
	}
	return 2
}

func (l *lot) admits(node *model.Node) bool {
	if !l.confined {
		return true
	}
	d, _ := l.spread.DomainOf(node)
	return d == l.domain
}

func (l *lot) placeOn(m *model.Model, node *model.Node, most int) int {
	if !l.admits(node) {
		return 0
	}
	placed := placement.PlaceOn(m, l.batch, node, min(most, l.count))
	l.count -= placed
	return placed
}

// fill places what it can of the lot on the first nodes that fit.
func (l *lot) fill(m *model.Model, lineups ...*model.Lineup) {
	for _, lineup := range lineups {
		if l.count == 0 {
			return
		}
		for node := range lineup.Fitting(l.batch.Rest()[0]) {
			l.placeOn(m, node, l.count)
			if l.count == 0 {
				return
			}
		}
	}
}

// sharedOut reports whether a batch's spread can be met by quotas. A pod with claims cannot stand for the next.
func sharedOut(b *placement.Batch) bool {
	_, sole := b.Class().SoleSpread()
	return sole && b.Left() > 0 && !b.Class().HasClaims()
}

// provideSpreads shares the pods of each spread out among its domains, and packs them together with all other pods.
// If that does not meet every skew, as when a zone runs out of nodes, it changes nothing and reports false.
func (o *Order) provideSpreads(batches []*placement.Batch, ranks [][]*inventory.Offering) bool {
	checkpoint, nodes := placement.NewCheckpoint(o.model, batches), len(o.Nodes)
	q := o.newQuotas(batches, slices.Concat(ranks...), nil)
	var lots []*lot
	for _, b := range batches {
		if sharedOut(b) {
			lots = append(lots, q.shareOut(b, b.Left())...)
		}
	}
	enforce := checkpoint.WaiveSpreads()
	for _, l := range lots {
		l.fill(o.model, o.Lineups...)
	}
	o.pack(batches, lots, ranks)
	if enforce() {
		return true
	}
	checkpoint.Restore()
	o.truncate(nodes)
	return false
}

// quotas shares pods out among domains.
type quotas struct {
	model     *model.Model
	lineups   []*model.Lineup
	offerings []*inventory.Offering
	// atHand are nodes whose domains get a share even if no further node can be had there.
	atHand []*model.Node
	// opened holds the domains that have no node yet and must get one.
	opened map[model.Domain]bool
	// counts holds each tally's pods by domain, those shared out included, and load the cores shared out to each domain.
	counts map[string]map[model.Domain]int
	load   map[model.Domain]float64
	// offered caches the domains in which a new node would take a pod, by the pod's need and the spread's key.
	offered map[offeredKey][]model.Domain
	// perNode holds, by the same key, how many such pods the smallest of those nodes has the resources for.
	perNode map[offeredKey]int
}

func (o *Order) newQuotas(batches []*placement.Batch, offerings []*inventory.Offering, atHand []*model.Node) *quotas {
	q := &quotas{model: o.model, lineups: o.Lineups, offerings: offerings, atHand: atHand, counts: map[string]map[model.Domain]int{}, load: map[model.Domain]float64{}}
	q.open(batches)
	return q
}

type offeredKey struct {
	need unique.Handle[string]
	key  string
}

// domainsFor returns the domains in which a new node would take the batch's pod, in the order of the offerings, and then those at hand.
func (q *quotas) domainsFor(b *placement.Batch, spread model.Spread) []model.Domain {
	key := offeredKey{b.Need().Key, spread.Key()}
	domains, known := q.offered[key]
	if known {
		return domains
	}
	perNode := math.MaxInt
	for _, offering := range q.offerings {
		d, has := spread.DomainOfNew(offering.Template)
		holds := max(offering.Template.Room.Copies(b.Need().Requests), 1)
		if !has || (slices.Contains(domains, d) && holds >= perNode) || !q.model.Admits(offering.Template, b.Pods[0]) {
			continue
		}
		perNode = min(perNode, holds)
		if !slices.Contains(domains, d) {
			domains = append(domains, d)
		}
	}
	for _, node := range q.atHand {
		if d, has := spread.DomainOf(node); has && !slices.Contains(domains, d) && node.Free.Copies(b.Need().Requests) > 0 {
			domains = append(domains, d)
		}
	}
	q.offered[key], q.perNode[key] = domains, perNode
	return domains
}

// open chooses the new domains that some spread needs for its minDomains, or to have any. Every other spread must count on them too.
func (q *quotas) open(batches []*placement.Batch) {
	q.opened, q.offered, q.perNode = map[model.Domain]bool{}, map[offeredKey][]model.Domain{}, map[offeredKey]int{}
	for _, b := range batches {
		if !sharedOut(b) {
			continue
		}
		spread, _ := b.Class().SoleSpread()
		counts := spread.Counts()
		_, minDomains := spread.Limits()
		domains := q.domainsFor(b, spread)
		// With no node anywhere, a spread would be met in one domain. Its owner wants them all.
		if len(counts) == 0 {
			minDomains = len(domains)
		}
		for _, d := range domains {
			if _, exists := counts[d]; !exists && len(counts) < minDomains {
				counts[d] = 0
				q.opened[d] = true
			}
		}
	}
}

// shareOut gives each of so many of a batch's pods to the domain with the fewest, for as long as the skew allows.
func (q *quotas) shareOut(b *placement.Batch, pods int) (lots []*lot) {
	spread, _ := b.Class().SoleSpread()
	counts := q.counts[spread.Tally()]
	if counts == nil {
		counts = spread.Counts()
		q.counts[spread.Tally()] = counts
	}
	for _, d := range q.domainsFor(b, spread) {
		if _, exists := counts[d]; exists || q.opened[d] {
			counts[d] += 0
			lots = append(lots, &lot{batch: b, confined: true, spread: spread, domain: d, perNode: q.perNode[offeredKey{b.Need().Key, spread.Key()}]})
		}
	}
	// The domains that cannot grow bound the others.
	maxSkew, minDomains := spread.Limits()
	ceiling := math.MaxInt
	for d, count := range counts {
		if !slices.ContainsFunc(lots, func(l *lot) bool { return l.domain == d }) {
			ceiling = min(ceiling, count+maxSkew)
		}
	}
	if len(counts) < minDomains {
		ceiling = maxSkew
	}
	q.measureRoom(b, lots)
	cores := placement.Cores(b.Need().Requests)
	for left := pods; left > 0 && len(lots) > 0; left-- {
		l := slices.MinFunc(lots, func(x, y *lot) int {
			return cmp.Or(counts[x.domain]-counts[y.domain], x.burden()-y.burden(), cmp.Compare(q.load[x.domain], q.load[y.domain]))
		})
		if counts[l.domain] >= ceiling {
			break
		}
		q.model.Meter().Spend(1)
		l.count++
		counts[l.domain]++
		q.load[l.domain] += cores
	}
	return lots
}

// measureRoom only breaks ties, so it does not matter that other batches may count on the same room.
func (q *quotas) measureRoom(b *placement.Batch, lots []*lot) {
	for _, lineup := range q.lineups {
		for node := range lineup.Roomy(b.Rest()[0]) {
			if at := slices.IndexFunc(lots, func(l *lot) bool { return l.admits(node) }); at >= 0 {
				lots[at].room += min(node.Free.Copies(b.Need().Requests), b.Left())
			}
		}
	}
}
