package model

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/quantity"
)

// Resource is the dense ID of a resource name.
type Resource int32

// The resources that every model has.
const (
	CPU Resource = iota
	Memory
	PodSlots
	builtInResources
)

// largestAmount is a pebibyte. Greater amounts saturate, so that sums cannot overflow.
const largestAmount = 1 << 50

// Amounts holds an amount by Resource, in the scheduler's units: millicores, and otherwise whole units.
type Amounts []int64

// Of returns an amount. One that is not held is zero.
func (a Amounts) Of(r Resource) int64 {
	if int(r) < len(a) {
		return a[r]
	}
	return 0
}

// Add adds requests a number of times.
func (a *Amounts) Add(requests []Request, times int64) {
	for _, request := range requests {
		for int(request.Resource) >= len(*a) {
			*a = append(*a, 0)
		}
		(*a)[request.Resource] += request.Amount * times
	}
}

// Copies returns how many times the requests fit into the amounts.
func (a Amounts) Copies(requests []Request) int {
	copies := int64(math.MaxInt32)
	for _, request := range requests {
		copies = min(copies, a.Of(request.Resource)/request.Amount)
	}
	return int(max(copies, 0))
}

func (a Amounts) holds(requests []Request) bool {
	for _, request := range requests {
		if a.Of(request.Resource) < request.Amount {
			return false
		}
	}
	return true
}

// Request is an amount above zero of one resource.
type Request struct {
	Resource Resource
	Amount   int64
}

// Resource returns the ID of a resource name.
func (m *Model) Resource(name string) Resource {
	id, known := m.resourceIDs[name]
	if !known {
		id = Resource(len(m.resourceNames))
		m.resourceIDs[name] = id
		m.resourceNames = append(m.resourceNames, name)
	}
	return id
}

// ResourceName returns a resource's name.
func (m *Model) ResourceName(r Resource) string { return m.resourceNames[r] }

// IsExtended reports whether a resource is one that a device plugin or an operator advertises.
func IsExtended(name string) bool { return strings.Contains(name, "/") }

// Amount converts a quantity, rounding up as the scheduler does.
func Amount(r Resource, q resource.Quantity) int64 {
	switch {
	case q.Sign() <= 0:
		return 0
	case r == CPU && q.AsApproximateFloat64() < largestAmount/1000:
		return q.MilliValue()
	case r != CPU && q.AsApproximateFloat64() < largestAmount:
		return q.Value()
	}
	return largestAmount
}

// ParseAmounts reads quantities by resource name.
func (m *Model) ParseAmounts(quantities map[string]string) (Amounts, error) {
	amounts := make(Amounts, builtInResources)
	for name, text := range quantities {
		q, err := quantity.Parse(text)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		id := m.Resource(name)
		amounts.Add([]Request{{id, Amount(id, q)}}, 1)
	}
	return amounts, nil
}

// requestsOf converts a pod's requests and adds its slot. They are ordered by name, as IDs depend on history.
func (m *Model) requestsOf(list corev1.ResourceList) []Request {
	requests := make([]Request, 0, len(list)+1)
	for _, name := range slices.Sorted(maps.Keys(list)) {
		id := m.Resource(string(name))
		if amount := Amount(id, list[name]); amount > 0 && id != PodSlots {
			requests = append(requests, Request{id, amount})
		}
	}
	return append(requests, Request{PodSlots, 1})
}

// Requests lists the amounts that are above zero, ordered by name.
func (m *Model) Requests(amounts Amounts) []Request {
	var requests []Request
	for id := range Resource(len(amounts)) {
		if amounts[id] > 0 {
			requests = append(requests, Request{id, amounts[id]})
		}
	}
	slices.SortFunc(requests, func(a, b Request) int { return cmp.Compare(m.ResourceName(a.Resource), m.ResourceName(b.Resource)) })
	return requests
}

// Quantities is the inverse of ParseAmounts, less the zeros.
func (m *Model) Quantities(amounts Amounts) map[string]string {
	quantities := map[string]string{}
	for _, request := range m.Requests(amounts) {
		q := resource.NewQuantity(request.Amount, resource.BinarySI)
		if request.Resource == CPU {
			q = resource.NewMilliQuantity(request.Amount, resource.DecimalSI)
		}
		quantities[m.ResourceName(request.Resource)] = q.String()
	}
	return quantities
}

// Format writes an amount for people, such as 3.9 or 14.25Gi.
func (m *Model) Format(r Resource, amount int64) string {
	amount = max(amount, 0)
	name := m.ResourceName(r)
	if r == CPU {
		return strconv.FormatFloat(float64(amount)/1000, 'f', -1, 64)
	}
	if r == Memory || name == string(corev1.ResourceEphemeralStorage) || strings.HasPrefix(name, corev1.ResourceHugePagesPrefix) {
		for i, unit := range [...]string{"Ti", "Gi", "Mi", "Ki"} {
			if size := int64(1) << (40 - 10*i); amount >= size {
				return strconv.FormatFloat(math.Round(float64(amount)/float64(size)*100)/100, 'f', -1, 64) + unit
			}
		}
	}
	return strconv.FormatInt(amount, 10)
}
