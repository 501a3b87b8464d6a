// Package series reads a load over time from a CSV file or a Prometheus range reply.
package series

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/internal/document"
)

// Sample is the load at one time.
type Sample struct {
	Time  time.Time
	Value float64
}

// Parse returns at least one sample, in the order of time. Those with no value, or NaN, are left out.
// The zone is that of times which name none. If it is nil, such a time is an error.
func Parse(data []byte, zone *time.Location) (samples []Sample, err error) {
	text := document.Text(data)
	if bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) {
		samples, err = parsePrometheus(text)
	} else {
		samples, err = parseCSV(text, zone)
	}
	if err != nil {
		return nil, err
	}
	samples = slices.DeleteFunc(samples, func(s Sample) bool { return math.IsNaN(s.Value) })
	if len(samples) == 0 {
		return nil, errors.New("it has no samples: give rows of a time and a load, or the reply to a Prometheus query_range")
	}
	slices.SortStableFunc(samples, func(a, b Sample) int { return a.Time.Compare(b.Time) })
	return samples, nil
}

func checkLoad(value float64) error {
	if value < 0 || math.IsInf(value, 0) {
		return fmt.Errorf("a load cannot be %v", value)
	}
	return nil
}

// unixTime reads seconds or, as Grafana exports them, milliseconds. No time since 1973 could be either.
func unixTime(number float64) (time.Time, error) {
	const mostSeconds = 1e11
	if number >= mostSeconds {
		number /= 1000
	}
	if !(number >= 0 && number < mostSeconds) {
		return time.Time{}, errors.New("it is not a Unix time in seconds or milliseconds")
	}
	return time.UnixMilli(int64(number * 1000)).UTC(), nil
}
