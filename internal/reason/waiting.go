package reason

// Why a pod, or a replica to come, waits.
var (
	FitsExistingNode = define(TopicWaiting, "FITS_EXISTING_NODE",
		"the nodes at hand have room, such as {node}",
		"Nothing: the scheduler should place the pod shortly.")
	AwaitsPredecessor = define(TopicWaiting, "AWAITS_PREDECESSOR",
		"terminating pods of its workload are about to make room, such as {pod} on {node}",
		"Wait for them to end. If they outlast their grace period, a node is ordered.")
	NodeOnItsWay = define(TopicWaiting, "NODE_ON_ITS_WAY",
		"a node of {group} is ordered",
		"Wait for the node to become ready. If it does not within {timeout}, another group is tried.")
	AwaitsLanding = define(TopicWaiting, "AWAITS_LANDING",
		"nodes were ordered for its burst, and are being filled",
		"Wait a few seconds. If they leave it no room, another node is ordered.")
	Nominated = define(TopicWaiting, "NOMINATED",
		"the scheduler has nominated node {node} for it",
		"Wait for the pods that it preempts to end.")
	NoGroupFits = define(TopicWaiting, "NO_GROUP_FITS",
		"no node has room and no group can add one that would: {detail}",
		"{remedy}")
	NoGroups = define(TopicWaiting, "NO_GROUPS",
		"no node has room and the provider lists no node group",
		"Check the provider's settings and the backend's log.")
	SchedulingGated = define(TopicWaiting, "SCHEDULING_GATED",
		"the pod is held back by the scheduling gate {gate}",
		"Whoever set the gate must remove it.")
	OtherScheduler = define(TopicWaiting, "OTHER_SCHEDULER",
		"the pod is for scheduler {scheduler}, whose rules are not known",
		"If it applies the default scheduler's filters, list it in planning.schedulerNames.")
	RuleNotModelled = define(TopicWaiting, "RULE_NOT_MODELLED",
		"the pod uses {rule}, which Plimsoll cannot simulate",
		"Size its node group by hand, or upgrade Plimsoll.")
	Expendable = define(TopicWaiting, "EXPENDABLE",
		"the pod's priority of {priority} is below {limit}, so it only gets room that is left over",
		"Raise its priority, or lower planning.expendableBelow.")
	DaemonPod = define(TopicWaiting, "DAEMON_POD",
		"the pod belongs on one particular node, so a new node would not help",
		"Free room on that node, or raise the DaemonSet's priority.")
	GrowthDelayed = define(TopicWaiting, "GROWTH_DELAYED",
		"the pod asks that no node be ordered before it is {delay} old",
		"Wait, or remove its annotation cluster-autoscaler.kubernetes.io/pod-scale-up-delay.")
	SchedulerDisagrees = define(TopicWaiting, "SCHEDULER_DISAGREES",
		"the pod seems to fit node {node}, but the scheduler keeps refusing it, so no more nodes are ordered for it: {message}",
		"Look for a scheduler plugin, profile or extender that refuses it. Ordering resumes once such a pod is bound, or at {until}.")
)

// Why room is, or is not, kept for a workload's replicas to come.
var (
	RoomForReplicas = define(TopicWorkload, "ROOM_FOR_REPLICAS",
		"room is kept for {count} more replica(s): {cause}",
		"The room is given up when the replicas exist or are no longer expected.")
	AllReplicasExist = define(TopicWorkload, "ALL_REPLICAS_EXIST",
		"it has {count} replica(s), and no more are expected",
		"More replicas, a forecast, a schedule or headroom would have nodes ordered ahead.")
	CreationFails = define(TopicWorkload, "CREATION_FAILS",
		"no node is ordered for {count} missing replica(s), as its pods cannot be created: {message}",
		"Fix what keeps the pods from being created.")
	QuotaExhausted = define(TopicWorkload, "QUOTA_EXHAUSTED",
		"no node is ordered for {count} replica(s) that quota {quota} would refuse",
		"Raise the quota.")
	ReplicaUnknown = define(TopicWorkload, "REPLICA_UNKNOWN",
		"nodes are not ordered ahead for {count} replica(s), as it cannot be told where its pods could run",
		"Nothing: nodes are ordered once the pods exist. This is usual for pods with persistent volumes.")
)
