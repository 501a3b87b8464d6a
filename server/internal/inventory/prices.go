package inventory

import (
	"slices"
	"strings"

	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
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

// market holds the offerings whose prices can be compared.
type market struct {
	provider string
	spot     bool
}

func (o *Offering) market() market {
	if name, _, named := strings.Cut(o.Group.ID, "/"); named {
		return market{name, o.Spot}
	}
	return market{"", o.Spot}
}

// doubtPrices sets aside the providers' prices that cannot be the whole price. A server that is asked by labels
// alone leaves out attached GPUs, and charges only for the disk of a type that it does not know. Such an offering
// would look cheap, and nodes would be replaced by it. A price in the settings is the user's word.
func doubtPrices(offerings []*Offering) {
	rates := map[market][]float64{}
	for _, o := range offerings {
		o.doubted, o.Group.doubtedPrice = false, nil
		if price := o.quote.base; o.cores > 0 && o.Accelerators == 0 && price >= lowestRate*o.cores {
			rates[o.market()] = append(rates[o.market()], price/o.cores)
		}
	}
	for _, peers := range rates {
		slices.Sort(peers)
	}
	for _, o := range offerings {
		if o.quote.base <= 0 || o.cores <= 0 || o.quote.trusted || o.Reserved() {
			continue
		}
		detail := doubtPrice(o.quote.base, o.shape, rates[o.market()])
		if o.doubted = detail != ""; o.doubted && o.Group.doubtedPrice == nil {
			o.Group.doubtedPrice = reason.PriceImplausible.With("group", o.String(), "price", reason.Money(o.quote.base), "detail", detail)
		}
	}
}

// doubtPrice says what is wrong with a price, if anything. Peers are the sorted rates of the market's offerings that have no accelerators.
func doubtPrice(price float64, s shape, peers []float64) string {
	// Of two middle rates, the higher exposes a price that is far too low, and the lower is fair to an accelerator.
	var lower, higher float64
	if len(peers) > 0 {
		lower, higher = peers[(len(peers)-1)/2], peers[len(peers)/2]
	}
	switch rate := price / s.cores; {
	case rate < lowestRate, rate < lowRate && rate < higher/deepestDiscount:
		return "is far too low for a node of its size"
	case s.Accelerators > 0 && price < lower*(s.cores+s.Accelerators*cheapestAccelerator):
		return "leaves nothing for its accelerators"
	}
	return ""
}
