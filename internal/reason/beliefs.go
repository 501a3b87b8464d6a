package reason

// What was learned or is expected, and what is done where that may be wrong.
var (
	TemplateLearned = define(TopicGroup, "TEMPLATE_LEARNED",
		"learned from {source}: {detail}",
		"Newer nodes correct it. State what is lasting under planning.groups[].template.")
	TrialNode = define(TopicGroup, "TRIAL_NODE",
		"one node of {group} to see whether it suits {pod}, which the group's last nodes did not",
		"If it does not, it is removed again. plimsoll explain group shows what was learned.")
	GroupSpansZones = define(TopicGroup, "GROUP_SPANS_ZONES",
		"{group} spans the zones {zones}, and the cloud chooses among them",
		"If that is wrong, list its zones under planning.groups[].template.zones.")
	ZonesLevelled = define(TopicGroup, "ZONES_LEVELLED",
		"{nodes} more node(s) of {group} for {demand}; {count} of them only level its zones, as the last came up in the wrong one",
		"The spare nodes are removed again. A group for each zone avoids them.")
	ZoneNotDelivered = define(TopicGroup, "ZONE_NOT_DELIVERED",
		"{group} was asked {count} times for a node in zone {zone} and gave it elsewhere, so it is not asked again until {until}",
		"Check that the group can launch in that zone, or add a group for that zone alone.")
	AwaitsTrialNode = define(TopicWaiting, "AWAITS_TRIAL_NODE",
		"the last nodes of {group} did not suit the pod, but its next may, and one is ordered to find out",
		"Wait for that node. If it suits, as many are ordered as are needed.")
	ReplicasNotComing = define(TopicWorkload, "REPLICAS_NOT_COMING",
		"no room is kept for {count} missing replica(s), as the workload has gone {wait} without a new pod",
		"Look at its events, and for a pod that is not Ready. Pods that do come get nodes as usual.")
	AwaitsFirstPod = define(TopicWorkload, "AWAITS_FIRST_POD",
		"no node is ordered yet for {count} replica(s), as admission may change its pods and none has been created",
		"Nothing: nodes are ordered once the first pod exists, or after {wait}.")
)
