package timing

import (
	"cmp"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plimsoll-autoscaler/plimsoll/internal/config"
)

// Waits are the planner's durations, for the cluster or for one group. Those that the settings leave out derive
// from unneededAfter and provisionTimeout. The figures in the comments are the defaults.
type Waits struct {
	// Unneeded (10m) is how long a node must be unneeded before it is drained.
	Unneeded time.Duration
	// Unready (20m) is how long a node may be unready before it is replaced.
	Unready time.Duration
	// Retry (10m) is how long a node is left alone after its removal first failed.
	Retry time.Duration
	// Surplus (1m) is how long an unfulfilled target must be unneeded before it is lowered.
	Surplus time.Duration
	// Search (30s) is the least time between two searches for savings.
	Search time.Duration
	// Stranded (30s) is how long an evicted pod may stay pending before drains halt.
	Stranded time.Duration
	// LoadBalancer (30s) is how long load balancers get to stop sending traffic to a drained node.
	LoadBalancer time.Duration

	// Hold (15s) is how long a Ready node may be kept empty while the rest of its burst arrives.
	Hold time.Duration

	// Provision (15m) is how long an ordered node may take.
	Provision time.Duration
	// ListLag (2m30s) is how long after a group has grown its list may still lack machines.
	ListLag time.Duration
	// Settle (5m) is how long a new node may lack a label or have an unexpected taint.
	Settle time.Duration
	// Equip (10m) is how long it may lack a resource that was learned and is not stated.
	Equip time.Duration
	// Replica (5m) is how long a workload's missing replicas are expected while no pod of it comes.
	Replica time.Duration
	// Deletion (5m) is how long pods may wait for the node that they were evicted from to be deleted.
	Deletion time.Duration
	// Backoff (5m) is how long a group is passed over after its first failure. It doubles up to LongestBackoff (30m).
	Backoff, LongestBackoff time.Duration
	// Disagreement (2m) is how long the scheduler may refuse a pod that seems to fit.
	Disagreement time.Duration
	// Memory (3h) is how long a failure, or a belief that keeps pods waiting, is remembered.
	Memory time.Duration
}

// For returns a group's waits. With no settings of a group, they are the cluster's.
func For(cluster *config.Planning, group *config.Group) Waits {
	unneeded := cmp.Or(group.UnneededAfter, &cluster.UnneededAfter).Duration
	provision := cmp.Or(group.ProvisionTimeout, &cluster.ProvisionTimeout).Duration
	// Keeping idle nodes for long says nothing of how long to keep dead ones, or to put off a retry.
	brief := min(unneeded, 10*time.Minute)
	settle := orElse(provision/3, group.SettleTimeout, cluster.SettleTimeout)
	backoff := orElse(provision/3, group.Backoff, cluster.Backoff)
	return Waits{
		Unneeded:     unneeded,
		Unready:      orElse(max(2*brief, provision/3), group.UnreadyAfter, cluster.UnreadyAfter),
		Retry:        brief,
		Surplus:      brief / 10,
		Search:       max(brief/20, 100*time.Millisecond),
		Stranded:     min(max(unneeded/2, time.Second), 30*time.Second),
		LoadBalancer: orElse(min(unneeded/20, time.Minute), cluster.Removal.LoadBalancerWait),

		Hold: orElse(15*time.Second, cluster.BurstHold),

		Provision:      provision,
		ListLag:        provision / 6,
		Settle:         min(settle, provision),
		Equip:          min(2*settle, provision),
		Replica:        provision / 3,
		Deletion:       provision / 3,
		Backoff:        backoff,
		LongestBackoff: 6 * backoff,
		Disagreement:   min(max(provision/2, 15*time.Second), 2*time.Minute),
		Memory:         12 * provision,
	}
}

func orElse(derived time.Duration, settings ...*metav1.Duration) time.Duration {
	if set := cmp.Or(settings...); set != nil {
		return set.Duration
	}
	return derived
}
