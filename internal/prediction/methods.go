package prediction

import (
	"math"
	"slices"
	"time"
)

// season is a cycle in which demand may repeat. Its profile is the median of the last few cycles at each local time.
type season struct{ days, cycles int }

var seasons = [...]season{{days: 1, cycles: 7}, {days: 7, cycles: 3}}

// method predicts from a season's profile.
type method struct {
	name   string
	season int
	// scaled multiplies the present demand by the profile's change, instead of taking the profile as it is.
	scaled bool
}

var methods = [...]method{
	{name: "daily ratio", season: 0, scaled: true},
	{name: "weekly ratio", season: 1, scaled: true},
	{name: "daily profile", season: 0},
	{name: "weekly profile", season: 1},
}

// predict takes the demand and the profile at one time, and the profile at a later one. It is NaN if one that it needs is.
func (m method) predict(demand, usual, usualThen float64) float64 {
	if !m.scaled {
		return usualThen
	}
	// Small counts make wild ratios.
	return demand * min(max((usualThen+finest)/(usual+finest), 0.5), 2)
}

// profile returns the usual demand in a slot, or NaN. It goes by the clocks of the zone, as people do.
func (h *History) profile(of season, s slot, zone *time.Location) float64 {
	local := s.start().In(zone)
	earlier := make([]float64, 0, 8)
	for cycle := 1; cycle <= of.cycles; cycle++ {
		if demand := h.at(slotAt(local.AddDate(0, 0, -cycle*of.days))); !math.IsNaN(demand) {
			earlier = append(earlier, demand)
		}
	}
	if len(earlier) == 0 {
		return math.NaN()
	}
	slices.Sort(earlier)
	return (earlier[(len(earlier)-1)/2] + earlier[len(earlier)/2]) / 2
}
