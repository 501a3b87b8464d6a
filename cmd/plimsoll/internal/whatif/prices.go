package whatif

import (
	"fmt"

	"github.com/plimsoll-autoscaler/plimsoll/internal/config"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// AddPrices lays the prices under a config file's planning.groups over a snapshot's settings, and leaves the rest of those as it is.
func AddPrices(snapshot *plimsollv1.Snapshot, path string) error {
	if path == "" {
		return nil
	}
	file, err := config.Load(path)
	if err != nil {
		return fmt.Errorf("prices: %w", err)
	}
	planning, err := settingsOf(snapshot)
	if err != nil {
		return fmt.Errorf("the snapshot's settings: %w", err)
	}
	given := len(planning.Groups)
	for _, entry := range file.Planning.Groups {
		if entry.HourlyPrice != nil || len(entry.Prices) > 0 {
			planning.Groups = append(planning.Groups, config.Group{Match: entry.Match, HourlyPrice: entry.HourlyPrice, Prices: entry.Prices})
		}
	}
	if len(planning.Groups) == given {
		return fmt.Errorf("prices: %s has none: fill in an hourlyPrice under planning.groups", path)
	}
	return setSettings(snapshot, planning)
}
