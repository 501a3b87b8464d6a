// Package crontab reads the five-field cron expressions of schedules and quiet hours.
package crontab

import (
	"errors"
	"time"
	_ "time/tzdata" // Not every host has a zone database.

	"github.com/robfig/cron/v3"
)

// Zone loads a time zone by its IANA name. The default is UTC.
func Zone(name string) (*time.Location, error) { return time.LoadLocation(name) }

// Parse returns the times that an expression names in a zone.
func Parse(text string, zone *time.Location) (cron.Schedule, error) {
	// The prefix keeps the library from reading a zone out of the user's text, where it can panic.
	times, err := cron.NewParser(cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow).Parse("CRON_TZ=" + zone.String() + " " + text)
	if err != nil {
		return nil, err
	}
	if times.Next(time.Unix(0, 0)).IsZero() {
		return nil, errors.New("no such date ever comes")
	}
	return times, nil
}
