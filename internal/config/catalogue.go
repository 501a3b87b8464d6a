package config

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
)

// Requirement is a condition on a label, as in a pod's node affinity.
type Requirement struct {
	// Key is the label's key.
	Key string `json:"key"`
	// Operator is In, NotIn, Exists, DoesNotExist, Gt or Lt.
	Operator string `json:"operator"`
	// Values holds at least one value for In and NotIn, and one whole number for Gt and Lt.
	Values []string `json:"values,omitempty"`
}

// MetBy reports whether some labels meet the requirement.
func (r Requirement) MetBy(labels map[string]string) bool {
	value, has := labels[r.Key]
	switch r.Operator {
	case "In":
		return has && slices.Contains(r.Values, value)
	case "NotIn":
		return !has || !slices.Contains(r.Values, value)
	case "Exists":
		return has
	case "DoesNotExist":
		return !has
	}
	number, err := strconv.ParseInt(value, 10, 64)
	bound, valid := r.bound()
	return err == nil && valid && ((r.Operator == "Gt" && number > bound) || (r.Operator == "Lt" && number < bound))
}

func (r Requirement) bound() (int64, bool) {
	if len(r.Values) != 1 {
		return 0, false
	}
	bound, err := strconv.ParseInt(r.Values[0], 10, 64)
	return bound, err == nil
}

func (r Requirement) String() string {
	if len(r.Values) == 0 {
		return r.Key + " " + r.Operator
	}
	return fmt.Sprint(r.Key, " ", r.Operator, " ", r.Values)
}

// Unmet returns the first of some requirements that the labels do not meet, or nil.
func Unmet(requirements []Requirement, labels map[string]string) *Requirement {
	for i := range requirements {
		if !requirements[i].MetBy(labels) {
			return &requirements[i]
		}
	}
	return nil
}

func (r Requirement) validate() error {
	if r.Key == "" {
		return errors.New("key is required")
	}
	switch _, numeric := r.bound(); r.Operator {
	case "In", "NotIn":
		if len(r.Values) == 0 {
			return fmt.Errorf("values must not be empty for %s", r.Operator)
		}
	case "Exists", "DoesNotExist":
		if len(r.Values) > 0 {
			return fmt.Errorf("values must be empty for %s", r.Operator)
		}
	case "Gt", "Lt":
		if !numeric {
			return fmt.Errorf("values must be one whole number for %s", r.Operator)
		}
	}
	return oneOf("operator", r.Operator, "In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt")
}

// Price corrects the provider's prices, as for a discount or a commitment.
type Price struct {
	// Where picks the offerings by their labels. The default is all of them.
	Where []Requirement `json:"where,omitempty"`
	// Factor multiplies the provider's price: 0.7 is 30% off.
	Factor *float64 `json:"factor,omitempty"`
	// HourlyPrice replaces it.
	HourlyPrice *float64 `json:"hourlyPrice,omitempty"`
}

// PriceFor returns the last of the group's corrections that picks some labels. It is zero if none does.
func (g *Group) PriceFor(labels map[string]string) Price {
	for _, price := range slices.Backward(g.Prices) {
		if Unmet(price.Where, labels) == nil {
			return price
		}
	}
	return Price{}
}

func (p Price) validate() error {
	if (p.Factor == nil) == (p.HourlyPrice == nil) {
		return errors.New("factor or hourlyPrice is required, and not both")
	}
	if value := *cmp.Or(p.Factor, p.HourlyPrice); !(value >= 0) || math.IsInf(value, 0) {
		return errors.New("factor and hourlyPrice must not be negative")
	}
	return each("where", p.Where, Requirement.validate)
}

func (l *Limits) validate() error {
	switch {
	case l == nil:
		return nil
	case l.Nodes != nil && *l.Nodes < 0:
		return errors.New("limits.nodes must not be negative")
	}
	return cmp.Or(noneNegative("limits.resources", l.Resources, negativeQuantity), noneNegative("limits.devices", l.Devices, negativeCount))
}
