// Package display words GetPlan's replies for a terminal.
//
// Names and messages come from clusters and providers, so every piece of text passes through Escape on its way out.
package display

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/plimsoll-autoscaler/plimsoll/internal/excerpt"
)

// Escape spells out whatever a terminal would obey or hide: control characters, changes of direction and broken UTF-8.
func Escape(text string) string {
	var escaped strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		if unicode.IsGraphic(r) && (r != utf8.RuneError || size > 1) {
			escaped.WriteString(text[:size])
		} else {
			escaped.WriteString(strings.Trim(strconv.Quote(text[:size]), `"`))
		}
		text = text[size:]
	}
	return escaped.String()
}

// Count words a number of things, as in "1 node" and "3 nodes".
func Count[N int | int32](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// price has two decimals, or up to four where the price needs them. Prices carry no currency.
func price(value float64) string {
	return strings.TrimSuffix(strings.TrimSuffix(strconv.FormatFloat(value, 'f', 4, 64), "0"), "0")
}

// priceOf is the price of n nodes, or a dash if it is unknown.
func priceOf(each *float64, n int32) string {
	if each == nil {
		return "-"
	}
	return price(*each * float64(n))
}

func percent(share float64) string { return fmt.Sprintf("%.0f%%", math.Round(share*100)) }

// span words a length of time as kubectl does.
func span(d time.Duration) string { return duration.HumanDuration(max(d, 0)) }

// some lists the first few names and counts the rest.
func some(names []string) string { return excerpt.List(names, 3) }

// enumWords turns NODE_STATE_READY into "ready".
func enumWords(value fmt.Stringer, prefix string) string {
	return strings.ReplaceAll(strings.ToLower(strings.TrimPrefix(value.String(), prefix)), "_", " ")
}

func orDash(text string) string { return cmp.Or(text, "-") }
