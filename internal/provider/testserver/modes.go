package testserver

// Mode is a way in which a server strays from what one would hope for. Each was seen in a server that others wrote.
type Mode string

// The modes. Their times are multiples of Config.Slow.
const (
	Plain Mode = "is plain"
	// StaleList shows a new target at once, and the instances as they were up to twice Slow ago, with no state (AWS).
	StaleList Mode = "lists instances late"
	// BuildsInCall builds one machine after another inside the call, half of Slow each, and counts them as they come (Talos).
	BuildsInCall Mode = "builds inside the call"
	// AnswersLate shows nothing of a write for Slow, and then carries it out whether or not its caller is still there.
	AnswersLate Mode = "answers late"
	// AwaitsStart lists new machines at once, but counts them and answers only after Slow (Hetzner).
	AwaitsStart Mode = "blocks until servers start"
	// RefillsCache has no targets and no instances during a Refresh.
	RefillsCache Mode = "empties its cache to refresh"
	// Standby lists one more instance in each group, which the target does not count.
	Standby Mode = "lists a standby instance"
	// BuildsOne builds the first machine of an order, and fails if more were asked for.
	BuildsOne Mode = "builds one, then fails"
	// CountsDeleted lists a deleted machine as running, and counts it in the target, for Slow (Hetzner).
	CountsDeleted Mode = "counts deleted servers"
	// IgnoresDecrease accepts a lower target and does nothing (Azure).
	IgnoresDecrease Mode = "ignores a decrease"
	// PricesDiskOnly knows the machine type of no group but the first, and prices the others' disks (GCE).
	PricesDiskOnly Mode = "prices only the disk"
	// RationsLists calls the cloud for each list of instances, and the cloud allows listsPerSlow of those (Azure).
	RationsLists Mode = "calls the cloud on each list"
)

// Modes lists them all.
var Modes = []Mode{
	Plain, StaleList, BuildsInCall, AnswersLate, AwaitsStart, RefillsCache, Standby, BuildsOne, CountsDeleted, IgnoresDecrease, PricesDiskOnly, RationsLists,
}

const (
	listsPerSlow = 40
	diskPrice    = 0.0055
)
