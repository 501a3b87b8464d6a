package drainrule

import (
	"slices"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// Blockers returns every reason for which Judge keeps a pod: each is what it would say once those before are cleared.
func (policy Policy) Blockers(pod Pod, now time.Time) (all []*plimsollv1.Reason) {
	for {
		verdict, why := policy.Judge(&pod, now)
		if verdict != Block {
			return all
		}
		all = append(all, why)
		switch {
		case reason.PodNotEvictable.Is(why):
			pod.Marks.forbidding = ""
		case reason.PodRunsToCompletion.Is(why):
			pod.Marks.finishes, pod.OfJob = false, false
		case policy.ownerBlocker(&pod) != nil:
			pod.Ownership = plimsollv1.Ownership_OWNERSHIP_REPLICATED
		case reason.PodHasLocalStorage.Is(why):
			pod.InjectedVolumes = append(slices.Clip(pod.InjectedVolumes), why.GetFacts()["volume"])
		default:
			return all
		}
	}
}
