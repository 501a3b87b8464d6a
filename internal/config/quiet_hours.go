package config

import (
	"fmt"
	"time"

	"github.com/robfig/cron/v3"

	"github.com/plimsoll-autoscaler/plimsoll/internal/crontab"
)

// Window is parsed QuietHours.
type Window struct {
	starts   cron.Schedule
	zone     *time.Location
	duration time.Duration
}

// Parse checks the quiet hours and makes them usable.
func (q QuietHours) Parse() (Window, error) {
	zone, err := crontab.Zone(q.TimeZone)
	if err != nil {
		return Window{}, fmt.Errorf("timeZone: %w", err)
	}
	starts, err := crontab.Parse(q.Start, zone)
	if err != nil {
		return Window{}, fmt.Errorf("start: %w", err)
	}
	if q.Duration.Duration <= 0 {
		return Window{}, fmt.Errorf("duration: %s is not above zero", q.Duration.Duration)
	}
	return Window{starts: starts, zone: zone, duration: q.Duration.Duration}, nil
}

func (q QuietHours) validate() error {
	_, err := q.Parse()
	return err
}

// End returns when the stretch that holds now ends, or false if none holds it.
func (w Window) End(now time.Time) (time.Time, bool) {
	start := w.starts.Next(now.Add(-w.duration).In(w.zone))
	if start.IsZero() || start.After(now) {
		return time.Time{}, false
	}
	return start.Add(w.duration), true
}
