package whatif

import (
	"cmp"
	"encoding/json"
	"path"
	"slices"
	"strings"

	"github.com/plimsoll-autoscaler/plimsoll/internal/config"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

func settingsOf(snapshot *plimsollv1.Snapshot) (config.Planning, error) {
	planning := config.DefaultPlanning()
	err := json.Unmarshal([]byte(cmp.Or(snapshot.GetSettingsJson(), "{}")), &planning)
	return planning, err
}

func setSettings(snapshot *plimsollv1.Snapshot, planning config.Planning) error {
	settings, err := json.Marshal(planning)
	snapshot.SettingsJson = string(settings)
	return err
}

// fitSettings points the entries of planning.groups at inferred groups, whose IDs are not the provider's.
// It notes the entries that match no group, with the IDs that they could match.
func (in *input) fitSettings(snapshot *plimsollv1.Snapshot, inferred bool) error {
	planning, err := settingsOf(snapshot)
	if err != nil || len(planning.Groups) == 0 {
		return nil //nolint:nilerr // There are no settings, or the planner says what is wrong with them.
	}
	var ids []string
	for _, group := range snapshot.GetGroups() {
		ids = append(ids, group.GetId())
	}
	var fitted []config.Group
	for _, entry := range planning.Groups {
		var meant []string
		if inferred {
			meant = inferredGroupsMeantBy(entry, ids)
		}
		if len(meant) == 0 || slices.ContainsFunc(ids, entry.Matches) {
			fitted = append(fitted, entry)
		}
		if len(meant) > 0 {
			in.note("The settings for %q apply to %s.", entry.Match, listed(meant))
		} else if !slices.ContainsFunc(ids, entry.Matches) {
			in.note("The settings for %q match none of the groups, which are %s.", entry.Match, listed(ids))
		}
		pools := wholePools(meant)
		if entry.Limits != nil && len(pools) > 0 && (len(pools) > 1 || slices.ContainsFunc(ids, entry.Matches)) {
			in.note("The limits for %q cap each of those pools by itself.", entry.Match)
		}
		for _, entry.Match = range pools {
			fitted = append(fitted, entry)
		}
	}
	if !inferred {
		return nil
	}
	planning.Groups = fitted
	return setSettings(snapshot, planning)
}

// inferredGroupsMeantBy returns the groups that an entry would match live, and does not match by their inferred IDs.
// Such an ID starts with the pool's name. A provider's ID may put a path before that name, and a cloud words around it.
func inferredGroupsMeantBy(entry config.Group, ids []string) (meant []string) {
	name := config.Group{Match: path.Base(entry.Match)}
	if name.Match == "*" {
		return nil // As in "aws/*": Nodes do not tell their provider's name.
	}
	longestNamed := ""
	for _, id := range ids {
		pool := poolOf(id)
		if name.Matches(pool) {
			meant = append(meant, id)
		}
		// As in "eks-workers-*" for the pool "workers".
		if strings.Contains("-"+strings.Trim(name.Match, "*")+"-", "-"+pool+"-") && len(pool) > len(longestNamed) {
			longestNamed = pool
		}
	}
	if len(meant) == 0 && !slices.ContainsFunc(ids, entry.Matches) {
		meant = slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return poolOf(id) != longestNamed })
	}
	return slices.DeleteFunc(meant, entry.Matches)
}

// wholePools returns one match for each pool of some sorted IDs, so that a limit caps a pool's groups together.
func wholePools(ids []string) (matches []string) {
	for _, id := range ids {
		if pool := poolOf(id); pool != id {
			id = pool + "/*"
		}
		matches = append(matches, id)
	}
	return slices.Compact(matches)
}

func poolOf(inferredID string) string {
	pool, _, _ := strings.Cut(inferredID, "/")
	return pool
}
