// Package quantity reads Kubernetes quantities that come from outside.
package quantity

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
)

const (
	longest         = 64
	largestExponent = 999
)

// Parse is resource.ParseQuantity, but refuses text such as "1e-999999999", on which that takes minutes.
func Parse(text string) (resource.Quantity, error) {
	if len(text) > longest {
		return resource.Quantity{}, fmt.Errorf("%.20q... is longer than %d characters", text, longest)
	}
	if at := strings.LastIndexAny(text, "eE"); at >= 0 {
		// Atoi gives 0 for a suffix such as Ei, and the nearest int for too many digits.
		if exponent, _ := strconv.Atoi(text[at+1:]); exponent > largestExponent || exponent < -largestExponent {
			return resource.Quantity{}, fmt.Errorf("%q has an exponent beyond %d", text, largestExponent)
		}
	}
	parsed, err := resource.ParseQuantity(text)
	if err != nil {
		return resource.Quantity{}, fmt.Errorf("%q is not a quantity such as 2, 500m or 1Gi", text)
	}
	return parsed, nil
}

// Milli returns a quantity in thousandths, rounded away from zero. What an int64 cannot hold saturates.
func Milli(text string) (int64, error) {
	if milli, ok := plainMilli(text); ok {
		return milli, nil
	}
	parsed, err := Parse(text)
	if err != nil {
		return 0, err
	}
	const safe = math.MaxInt64 / 2000
	sign := int64(parsed.Sign())
	if sign < 0 {
		parsed.Neg()
	}
	if parsed.AsApproximateFloat64() > safe && parsed.Cmp(*resource.NewMilliQuantity(math.MaxInt64, resource.DecimalSI)) >= 0 {
		return sign * math.MaxInt64, nil
	}
	return sign * parsed.MilliValue(), nil
}

// plainMilli reads the forms that CPU requests and samples take, several times faster than the general parser.
func plainMilli(text string) (milli int64, ok bool) {
	const mostDigits = 15
	digits := 0
	for ; digits < min(len(text), mostDigits) && '0' <= text[digits] && text[digits] <= '9'; digits++ {
		milli = milli*10 + int64(text[digits]-'0')
	}
	switch text[digits:] {
	case "":
		return milli * 1000, digits > 0
	case "m":
		return milli, digits > 0
	case "n":
		return (milli + 999_999) / 1_000_000, digits > 0
	default:
		return 0, false
	}
}
