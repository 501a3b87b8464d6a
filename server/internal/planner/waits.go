package planner

import (
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/internal/config"
)

// waits are all of the planner's durations. Each derives from one of the two that users set.
// The figures in the comments are those of the defaults.
type waits struct {
	// unneeded (10m) is how long a node must be unneeded before it is drained.
	unneeded time.Duration
	// unready (20m) is how long a node may be unready before it is replaced.
	unready time.Duration
	// surplus (1m) is how long unbuilt capacity must be unneeded before it is cancelled.
	surplus time.Duration
	// search (30s) is the least time between two searches for savings.
	search time.Duration
	// stranded (30s) is how long an evicted pod may stay pending before drains halt.
	stranded time.Duration

	// provision (15m) is how long an ordered node may take.
	provision time.Duration
	// listLag (2m30s) is how long after a group has grown its list may still lack machines.
	listLag time.Duration
	// settle (5m) is how long a new node may lack a label or have an unexpected taint, and equip (10m) lack an unstated resource.
	settle, equip time.Duration
	// recheck (3h) is when a node is tried again although what earlier ones showed says that it will not help.
	recheck time.Duration
	// replica (5m) is how long a workload's missing replicas are expected while no pod of it comes.
	replica time.Duration
	// backoff (5m) is how long a group is passed over after its first failure. It doubles up to longestBackoff (30m).
	backoff, longestBackoff time.Duration
	// forgiveness (3h) is when a failure is forgotten.
	forgiveness time.Duration
	// disagreement (2m) is how long the scheduler may refuse a pod that seems to fit.
	disagreement time.Duration
	// distrust (3h) is for how long no node is then ordered for its like.
	distrust time.Duration
}

// throttlePause is how long a group that throttles its callers is passed over. It is no mark against the group.
const throttlePause = 5 * time.Second

// defaultBootTime stands in until a boot has been timed.
const defaultBootTime = 5 * time.Minute

func waitsFor(settings *config.Planning) waits {
	unneeded, provision := settings.UnneededAfter.Duration, settings.ProvisionTimeout.Duration
	return waits{
		unneeded: unneeded, unready: max(2*unneeded, provision/3), surplus: unneeded / 10,
		search: min(max(unneeded/20, 100*time.Millisecond), 30*time.Second), stranded: min(max(unneeded/2, time.Second), 30*time.Second),
		provision: provision, settle: provision / 3, equip: 2 * provision / 3, recheck: 12 * provision, replica: provision / 3,
		listLag: provision / 6, backoff: provision / 3, longestBackoff: 2 * provision, forgiveness: 12 * provision,
		disagreement: min(max(provision/2, 15*time.Second), 2*time.Minute), distrust: 12 * provision,
	}
}

// earlier returns the earlier of two times, of which zero is never.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || (!b.IsZero() && b.Before(a)) {
		return b
	}
	return a
}

func clock(moment time.Time) string { return moment.UTC().Format(time.RFC3339) }
