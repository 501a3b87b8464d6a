package disruption

import (
	"slices"
	"strconv"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/internal/config"
	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/inventory"
)

// share is one of the settings' budgets by cause and group.
type share struct {
	config.Budget
	setting string
	quiet   []config.Window

	// The rest is one pass's. Groups is by index.
	groups      []bool
	limit, used int
	quietUntil  time.Time
}

func newShares(budgets []config.Budget) (shares []share) {
	for i, b := range budgets {
		shares = append(shares, share{Budget: b, setting: "planning.removal.budgets[" + strconv.Itoa(i) + "]", quiet: parseQuietHours(b.QuietHours)})
	}
	return shares
}

func parseQuietHours(all []config.QuietHours) (windows []config.Window) {
	for _, hours := range all {
		// Loading the config file has refused those that do not parse.
		if window, err := hours.Parse(); err == nil {
			windows = append(windows, window)
		}
	}
	return windows
}

// quietUntil returns when the quiet hours that hold now end, or zero.
func quietUntil(windows []config.Window, now time.Time) (until time.Time) {
	for _, window := range windows {
		if end, quiet := window.End(now); quiet && end.After(until) {
			until = end
		}
	}
	return until
}

// measureShares returns the shares as they stand now, with nothing used.
func (d *Disrupter) measureShares() []share {
	shares := slices.Clone(d.shares)
	for i := range shares {
		s, nodes := &shares[i], 0
		s.groups = make([]bool, len(d.inventory.Groups))
		for _, g := range d.inventory.Groups {
			if s.groups[g.Index] = s.Matches(g.ID); s.groups[g.Index] {
				nodes += len(g.Nodes)
			}
		}
		if s.MaxDrains != nil {
			s.limit = s.MaxDrains.Of(nodes)
		}
		s.quietUntil = quietUntil(s.quiet, d.alarm.Now)
	}
	return shares
}

func (s *share) covers(cause string, n *inventory.Node) bool {
	if n.Lost() || !s.groups[n.Group().Index] {
		return false
	}
	return len(s.Causes) == 0 || slices.ContainsFunc(s.Causes, func(listed string) bool {
		return listed == cause || (cause == "" && (listed == config.CauseUnneeded || listed == config.CauseCheaper))
	})
}

// shareDelay returns the first share for which a drain must wait, or nil.
func (b *budget) shareDelay(cause string, n *inventory.Node) *plimsollv1.Reason {
	for i := range b.shares {
		switch s := &b.shares[i]; {
		case cause == "" || !s.covers(cause, n):
		case !b.alarm.DueOrWake(s.quietUntil):
			return reason.WaitsForOwnQuietHours.With("setting", s.setting, "until", reason.Time(s.quietUntil))
		case s.MaxDrains != nil && s.used >= s.limit:
			return reason.WaitsForOwnBudget.With("setting", s.setting, "limit", strconv.Itoa(s.limit))
		}
	}
	return nil
}
