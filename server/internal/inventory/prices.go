package inventory

import (
	"slices"
	"strings"

	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// A rate is the hourly price of a core, or of the memory that is worth as much. On demand the large clouds
// ask about 0.03 dollars, spot takes off up to nine tenths, and the cheapest hosts ask a little over 0.001.
const (
	// A rate below lowestRate is believed of nobody, and one below lowRate only if the group's peers come near it.
	lowestRate, lowRate = 0.001, 0.005
	deepestDiscount     = 10
	// cheapestAccelerator is the least that a card adds to a price, in cores.
	cheapestAccelerator = 1.5
)

// spotLabels mark a spot node at the large clouds.
var spotLabels = map[string]string{
	"cloud.google.com/gke-spot": "true", "cloud.google.com/gke-preemptible": "true", "cloud.google.com/gke-provisioning": "spot",
	"eks.amazonaws.com/capacityType": "SPOT", "karpenter.sh/capacity-type": "spot", "node.kubernetes.io/lifecycle": "spot",
	"kubernetes.azure.com/scalesetpriority": "spot",
}

// market holds the groups whose prices can be compared.
type market struct {
	provider string
	spot     bool
}

func (g *Group) market() (m market) {
	if name, _, named := strings.Cut(g.ID, "/"); named {
		m.provider = name
	}
	for key, value := range spotLabels {
		m.spot = m.spot || g.Template.Labels()[key] == value
	}
	return m
}

// doubtPrices sets aside the providers' prices that cannot be the whole price. A server that is asked by labels
// alone leaves out attached GPUs, and charges only for the disk of a type that it does not know. Such a group
// would look cheap, and nodes would be replaced by it. A price in the settings is the user's word.
func doubtPrices(groups []*Group, shapes []shape) {
	rates, priced := map[market][]float64{}, make([]float64, len(groups))
	for i, g := range groups {
		g.doubtedPrice = nil
		if price, _ := g.Price(); shapes[i].cores > 0 {
			priced[i] = price
		}
		if priced[i] > 0 && shapes[i].accelerators == 0 && priced[i] >= lowestRate*shapes[i].cores {
			m := g.market()
			rates[m] = append(rates[m], priced[i]/shapes[i].cores)
		}
	}
	for _, peers := range rates {
		slices.Sort(peers)
	}
	for i, g := range groups {
		if priced[i] > 0 && g.Settings.HourlyPrice == nil {
			g.doubtedPrice = doubtPrice(g.ID, priced[i], shapes[i], rates[g.market()])
		}
	}
}

// doubtPrice takes the sorted rates of the market's groups that have no accelerators.
func doubtPrice(id string, price float64, s shape, peers []float64) *plimsollv1.Reason {
	// Of two middle rates, the higher exposes a price that is far too low, and the lower is fair to an accelerator.
	var lower, higher float64
	if len(peers) > 0 {
		lower, higher = peers[(len(peers)-1)/2], peers[len(peers)/2]
	}
	var detail string
	switch rate := price / s.cores; {
	case rate < lowestRate, rate < lowRate && rate < higher/deepestDiscount:
		detail = "is far too low for a node of its size"
	case s.accelerators > 0 && price < lower*(s.cores+s.accelerators*cheapestAccelerator):
		detail = "leaves nothing for its accelerators"
	default:
		return nil
	}
	return reason.PriceImplausible.With("group", id, "price", reason.Money(price), "detail", detail)
}
