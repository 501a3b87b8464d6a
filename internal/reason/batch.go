package reason

// Why the pods of a gang or of a request wait, or stay where they are.
var (
	PodGroupMissing = define(TopicWaiting, "POD_GROUP_MISSING",
		"its pod group {gang} is not known, and the scheduler places no pod without its group",
		"Create the pod group. If it exists, upgrade the controller or see its warnings.")
	GangIncomplete = define(TopicWaiting, "GANG_INCOMPLETE",
		"{gang} starts only with {needed} more pod(s) at once, and has {count} that could be scheduled, so no node is ordered for it",
		"Wait for its other pods, see what holds them back, or lower its minCount.")
	GangDoesNotFit = define(TopicWaiting, "GANG_DOES_NOT_FIT",
		"{gang} needs room for {needed} pod(s) at once and could get it for {count}, so no node is ordered for it: {detail}",
		"{remedy}")
	NoRoomAtHand = define(TopicWaiting, "NO_ROOM_AT_HAND",
		"{gang} needs room for {needed} pod(s) at once, the nodes at hand have it for {count}, and its class orders no node",
		"Wait for room, or use the class best-effort-atomic-scale-up.autoscaling.x-k8s.io.")
	PodInGang = define(TopicStaying, "POD_IN_GANG",
		"pod {pod} is one of the gang {gang}, which is not broken up for a saving",
		"Wait for the gang to end.")
	GangDisruptedWhole = define(TopicStaying, "GANG_DISRUPTED_WHOLE",
		"pod {pod} is one of the pod group {gang}, whose disruptionMode lets no pod be moved alone",
		"Wait for the group to end, or delete its pods together.")
)

// Where a ProvisioningRequest or a CapacityBuffer stands.
var (
	RequestInvalid = define(TopicWorkload, "REQUEST_INVALID",
		"its pods cannot be told: {detail}",
		"Correct the object, or create what it names.")
	CapacityComing = define(TopicWorkload, "CAPACITY_COMING",
		"nodes are on their way for {count} of its {needed} pod(s)",
		"Wait for the nodes to become ready.")
	CapacityReady = define(TopicWorkload, "CAPACITY_READY",
		"ready nodes have room for its {count} pod(s)",
		"Nothing: the room is kept.")
	CapacityBooked = define(TopicWorkload, "CAPACITY_BOOKED",
		"room is booked until {until} for {count} pod(s) yet to come",
		"Create the pods with the annotation autoscaling.x-k8s.io/consume-provisioning-request.")
	BookingExpired = define(TopicWorkload, "BOOKING_EXPIRED",
		"its booking ended at {until}",
		"Nothing, if its pods have come. Otherwise make a new request.")
	RequestTimedOut = define(TopicWorkload, "REQUEST_TIMED_OUT",
		"it was not provisioned by {until}",
		"See its Provisioned condition for why not, and make a new request.")
	RequestShort = define(TopicWorkload, "REQUEST_SHORT",
		"there is room for {count} of its {needed} pod(s), and no group can add a node for the rest",
		"Ask plimsoll explain workload {workload} for each group's reason.")
)

// What keeps them from being served.
var (
	RequestNotCounted = define(TopicWarning, "REQUEST_NOT_COUNTED",
		"no room is sought for {workload}: {detail}",
		"Correct the object, or create what it names.")
	APIUnusable = define(TopicWarning, "API_UNUSABLE",
		"the cluster has an API that the controller cannot use, so its objects are left alone: {error}",
		"Give the controller the chart's ClusterRole of this version. It tries again by itself.")
	StatusNotWritten = define(TopicWarning, "STATUS_NOT_WRITTEN",
		"the status of {workload} cannot be written: {error}",
		"Check the controller's rights, and the cluster's admission webhooks. It tries again by itself.")
)
