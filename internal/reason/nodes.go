package reason

// Why a node stays.
var (
	NodeUnmanaged = define(TopicStaying, "NODE_UNMANAGED",
		"no group has an instance with the node's provider ID \"{provider_id}\"",
		"If it should be managed, make its spec.providerID equal its instance's ID.")
	ProviderIDShared = define(TopicStaying, "PROVIDER_ID_SHARED",
		"more than one node has the provider ID \"{provider_id}\"",
		"Delete the Node object that is out of date.")
	NodeStarting = define(TopicStaying, "NODE_STARTING",
		"the node is still starting: {detail}",
		"Wait. It counts as on its way until {until}.")
	NodeUnready = define(TopicStaying, "NODE_UNREADY",
		"the node is not ready, and may yet recover",
		"It is replaced if it is still not ready at {until}.")
	GroupAtMinimum = define(TopicStaying, "GROUP_AT_MINIMUM",
		"{group} would fall below its minimum of {minimum}",
		"Lower the group's minimum at the provider.")
	NoRoomElsewhere = define(TopicStaying, "NO_ROOM_ELSEWHERE",
		"{pod} fits on no other node that stays: {detail}",
		"Free room elsewhere, lower the requests, or add a cheaper group that could replace the node.")
	CouldStrandPod = define(TopicStaying, "COULD_STRAND_POD",
		"its pods fit elsewhere only if packed tightly; the scheduler spreads them, which could leave no room for {pod}",
		"Free a little more room elsewhere.")
	NodeHoldsVolume = define(TopicStaying, "NODE_HOLDS_VOLUME",
		"persistent volume {volume} of claim {claim} keeps its data on the node",
		"Delete the claim once its data is no longer needed.")
	PlatformUnproven = define(TopicStaying, "PLATFORM_UNPROVEN",
		"{pod} could be sent to {node}, and nothing shows that it runs on {platform}",
		"Name the systems and architectures that it runs on in its node selector or node affinity, or taint the other nodes.")
	WouldNarrowZones = define(TopicStaying, "WOULD_NARROW_ZONES",
		"{pod} is the last of its spread in its zone, and fits only in zones that have one already",
		"Free room in its zone, or remove its preference for a spread over zones.")
	SpreadCountsDrainingNode = define(TopicStaying, "SPREAD_COUNTS_DRAINING_NODE",
		"{pod} has a hard spread by hostname that counts draining and tainted nodes as empty hosts, so no other node may take it",
		"Set nodeTaintsPolicy: Honor in its topology spread constraint.")
	RemovalsUndone = define(TopicStaying, "REMOVALS_UNDONE",
		"twice a node had to be ordered just after one of {group} was removed, although demand was steady",
		"Removals resume when the workloads concerned or the settings change, or the cluster's load falls.")
	MarkWithdrawn = define(TopicStaying, "MARK_WITHDRAWN",
		"the node twice seemed unneeded and then was not: {message}",
		"It is examined again when demand or the other nodes change.")
	NodeNeeded = define(TopicStaying, "NODE_NEEDED",
		"pods that are waiting or expected need the node's room",
		"It is examined again once they have run or are no longer expected.")
	TakesInPods = define(TopicStaying, "TAKES_IN_PODS",
		"the node is to take in pods from nodes that are going",
		"It is examined again once those have gone.")
	NominatedPodComing = define(TopicStaying, "NOMINATED_POD_COMING",
		"pod {pod} is nominated for the node",
		"It is examined again once the pod is bound.")
	PodNotModelled = define(TopicStaying, "POD_NOT_MODELLED",
		"pod {pod} uses {rule}, so it cannot be told where else it would run",
		"Move the pod by hand. For another scheduler with the default filters, list it in planning.schedulerNames.")
	PodPinned = define(TopicStaying, "POD_PINNED",
		"the template of pod {pod} names this node, so it would come back",
		"Remove nodeName from the template.")
	PodToleratesDrain = define(TopicStaying, "POD_TOLERATES_DRAIN",
		"pod {pod} tolerates every NoSchedule taint, so it could come back to the draining node",
		"Narrow its tolerations to particular keys.")
	RecentlyFailed = define(TopicStaying, "RECENTLY_FAILED",
		"the last attempt to remove the node came to nothing: {message}",
		"It is examined again at {until}.")
	NotExamined = define(TopicStaying, "NOT_EXAMINED",
		"nothing on the node keeps it, and whether its pods fit elsewhere has not been examined yet",
		"Ask again in {wait}.")
	NotDrained = define(TopicStaying, "NOT_DRAINED",
		"node {node} is not drained: {detail}",
		"Drain it with kubectl drain, or force the deletion.")
	MayYetRegister = define(TopicStaying, "MAY_YET_REGISTER",
		"instance {instance} runs and has no node yet",
		"Wait until {until}, or force the deletion.")
)

// Why a node goes, or waits its turn.
var (
	PodEvictable = define(TopicLeaving, "POD_EVICTABLE",
		"pod {pod} may be evicted if its node is unneeded",
		"The annotation cluster-autoscaler.kubernetes.io/safe-to-evict=false, or a disruption budget, would keep it in place.")
	PodNeedsNoHome = define(TopicLeaving, "POD_NEEDS_NO_HOME",
		"pod {pod} is a daemon or is terminating, so it does not keep its node",
		"The annotation cluster-autoscaler.kubernetes.io/scale-down-disabled=true on the node would keep the node.")
	NodeEmpty = define(TopicLeaving, "NODE_EMPTY",
		"the node has no pod that needs another home",
		"New pods that need it, or the annotation cluster-autoscaler.kubernetes.io/scale-down-disabled=true, would keep it.")
	PodsFitElsewhere = define(TopicLeaving, "PODS_FIT_ELSEWHERE",
		"other nodes have room for its {count} pod(s)",
		"New pods that need the room, or the annotation cluster-autoscaler.kubernetes.io/scale-down-disabled=true, would keep it.")
	NodeReplacedByCheaper = define(TopicLeaving, "REPLACED_BY_CHEAPER",
		"{victims} can be replaced by {nodes} for {saving} an hour less",
		"The group mode RemoveEmpty, or the annotation cluster-autoscaler.kubernetes.io/scale-down-disabled=true, would keep it.")
	LongUnready = define(TopicLeaving, "LONG_UNREADY",
		"the node has not been ready since {since}",
		"Becoming ready would keep it.")
	InstanceFailed = define(TopicLeaving, "INSTANCE_FAILED",
		"instance {instance} failed: {message}",
		"Fix the cause at the provider.")
	NeverRegistered = define(TopicLeaving, "NEVER_REGISTERED",
		"instance {instance} did not become a node within {timeout}",
		"Check the machine's bootstrap, or raise --provision-timeout.")
	DrainUnderWay = define(TopicLeaving, "DRAIN_UNDER_WAY",
		"the node is being drained, with {count} pod(s) yet to leave",
		"It is given back if its pods no longer fit elsewhere, or if the drain cannot finish.")
	NodeDrained = define(TopicLeaving, "NODE_DRAINED",
		"the node is drained and its instance is being deleted",
		"Nothing: the Node object goes once the instance has.")
	DeletedByOthers = define(TopicLeaving, "DELETED_BY_OTHERS",
		"the node or its instance is being deleted, not by Plimsoll",
		"Nothing: nodes are ordered if its pods need them.")
	WaitsForDrainBudget = define(TopicLeaving, "WAITS_FOR_DRAIN_BUDGET",
		"the node is due to go, and waits because only {limit} may be drained at once",
		"Raise planning.removal.maxDrains and the controller's --max-drains.")
	WaitsForRoom = define(TopicLeaving, "WAITS_FOR_ROOM",
		"the node is about to be lost, and its pods go on running until their new nodes are up, or until {until}",
		"Nothing. With headroom, they could move at once.")
	WaitsForBurst = define(TopicLeaving, "WAITS_FOR_BURST",
		"the drain waits while {count} pending pod(s) get the nodes ordered for them",
		"It goes ahead once they have been placed, if the node is still not needed.")
	WaitsForOtherMoves = define(TopicLeaving, "WAITS_FOR_OTHER_MOVES",
		"the drain waits until the pods of other drains have landed, since together they could leave one without room",
		"It goes ahead then, if its pods still have room.")
	WaitsForQuietHours = define(TopicLeaving, "WAITS_FOR_QUIET_HOURS",
		"the node is due to go, and waits for the quiet hours to end at {until}",
		"Change planning.removal.quietHours.")
	WaitsForReplacement = define(TopicLeaving, "WAITS_FOR_REPLACEMENT",
		"the node is due to go, and waits for {nodes} to become ready",
		"Nothing: no pod is evicted before then.")
)
