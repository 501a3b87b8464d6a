package reason

import plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"

// Why a pod may or may not be evicted.
var (
	PodNotEvictable = define(TopicStaying, "POD_NOT_EVICTABLE",
		"pod {pod} is annotated {annotation}",
		"Remove the annotation, or wait for the pod to end.")
	PodRunsToCompletion = define(TopicStaying, "POD_RUNS_TO_COMPLETION",
		"pod {pod} runs to completion, and an eviction would lose its work",
		"Wait for it to end, or annotate it cluster-autoscaler.kubernetes.io/safe-to-evict=true.")
	PodHasNoController = define(TopicStaying, "POD_HAS_NO_CONTROLLER",
		"pod {pod} has no controller to create it again",
		"Delete the pod, or annotate it cluster-autoscaler.kubernetes.io/safe-to-evict=true.")
	PodControllerMissing = define(TopicStaying, "POD_CONTROLLER_MISSING",
		"the controller of pod {pod} no longer exists",
		"Delete the pod, or annotate it cluster-autoscaler.kubernetes.io/safe-to-evict=true.")
	PodHasCustomController = define(TopicStaying, "POD_HAS_CUSTOM_CONTROLLER",
		"pod {pod} belongs to a custom controller, which may not create it again",
		"Set planning.removal.evictCustomControllerPods, or annotate the pod cluster-autoscaler.kubernetes.io/safe-to-evict=true.")
	PodHasLocalStorage = define(TopicStaying, "POD_HAS_LOCAL_STORAGE",
		"pod {pod} keeps data on the node in volume {volume}",
		"List the volume in the pod's annotation cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes, or set planning.removal.evictLocalStoragePods.")
	YoungSystemPod = define(TopicStaying, "YOUNG_SYSTEM_POD",
		"pod {pod} is in kube-system, has no disruption budget and is less than an hour old",
		"Give it a PodDisruptionBudget, or wait until {until}.")
	DisruptionBudget = define(TopicStaying, "DISRUPTION_BUDGET",
		"disruption budget {budget} allows no eviction of pod {pod} now",
		"Add replicas or loosen the budget.")
	SurgeRefused = define(TopicStaying, "SURGE_REFUSED",
		"the disruption budget of pod {pod} allows no eviction, and it can have no second copy: {obstacle}",
		"Wait if that will pass. Otherwise add replicas or loosen the budget.")
	SeveralDisruptionBudgets = define(TopicStaying, "SEVERAL_DISRUPTION_BUDGETS",
		"pod {pod} is under more than one disruption budget, and the Eviction API refuses such pods",
		"Narrow the budgets' selectors so that one matches.")
	NodeRemovalDisabled = define(TopicStaying, "NODE_REMOVAL_DISABLED",
		"the node is annotated {annotation}",
		"Remove the annotation.")
)

// SurgeWouldFree is DisruptionBudget for a pod that could move by a surge. Only its remedy differs.
func SurgeWouldFree(budget, pod string) *plimsollv1.Reason {
	r := DisruptionBudget.With("budget", budget, "pod", pod)
	r.Remedy += " If two copies may run at once, annotate the pod plimsoll.dev/surge-before-evict=true: it then moves once a second one is available."
	return r
}
