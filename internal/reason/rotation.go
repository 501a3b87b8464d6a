package reason

// Why a node is replaced, other than for its price, and what that waits for.
var (
	NodeInterrupted = define(TopicLeaving, "NODE_INTERRUPTED",
		"the node is about to be lost: {detail}",
		"Nothing: room is ordered for its pods, and those that may be evicted are.")
	MaintenanceDue = define(TopicLeaving, "MAINTENANCE_DUE",
		"the node is due to be stopped: {detail}",
		"The end of that notice would keep it.")
	ReplacementRequested = define(TopicLeaving, "REPLACEMENT_REQUESTED",
		"the node is annotated plimsoll.dev/replace=true",
		"Removing the annotation before the drain starts would keep it.")
	NodeNeedsRepair = define(TopicLeaving, "NODE_NEEDS_REPAIR",
		"the node has had the condition {condition} since {since}",
		"The end of that condition, or a change to planning.removal.repair, would keep it.")
	NodeDrifted = define(TopicLeaving, "NODE_DRIFTED",
		"the node differs from what its group would launch now: {detail}",
		"It is replaced where the group has replaceDrifted set.")
	NodeAged = define(TopicLeaving, "NODE_AGED",
		"the node is to be replaced by {until}, when it is {duration} old",
		"A greater maxAge for its group would keep it.")
	PreferredGroupBack = define(TopicLeaving, "PREFERRED_GROUP_BACK",
		"the node was ordered while {group} was failing, which is preferred and may work again",
		"A budget of 0 for the cause preferred would keep it.")
	WaitsForOwnBudget = define(TopicLeaving, "WAITS_FOR_OWN_BUDGET",
		"the node is due to go, and waits because {setting} lets only {limit} be drained at once",
		"Raise its maxDrains.")
	WaitsForOwnQuietHours = define(TopicLeaving, "WAITS_FOR_OWN_QUIET_HOURS",
		"the node is due to go, and waits for the quiet hours of {setting} to end at {until}",
		"Change its quietHours.")
	WaitsForEarlierNode = define(TopicLeaving, "WAITS_FOR_EARLIER_NODE",
		"the node is due to go, and waits until {node} has been replaced",
		"Ask why that node waits.")
	ReplacementPutOff = define(TopicStaying, "REPLACEMENT_PUT_OFF",
		"the node is due to be replaced, and the last attempt came to nothing: {message}",
		"{remedy}")
	OneNodeAtATime = define(TopicLeaving, "ONE_NODE_AT_A_TIME",
		"the node is due to go, and waits because {group} is at its maximum and replaces one node at a time",
		"Raise the group's maximum.")
	AtMaximumForReplacement = define(TopicStaying, "AT_MAXIMUM_FOR_REPLACEMENT",
		"{group} is at its maximum of {maximum}, so no new node can come first",
		"Raise the maximum. If it is above the minimum and pods may wait for a boot, set drainAtMaximum for the group.")
	ReplacementOverdue = define(TopicStaying, "REPLACEMENT_OVERDUE",
		"the drain could not start within {timeout}",
		"Nothing: it is tried again after the other nodes.")
	NewNodesDueToo = define(TopicStaying, "NEW_NODES_DUE_TOO",
		"new nodes of {group} are due for {cause} as well, so no more are replaced for it until {until}",
		"Ask why a new node is due, and mend what the group launches.")
	TooManyToRepair = define(TopicStaying, "TOO_MANY_TO_REPAIR",
		"{count} node(s) of {group} have a condition that calls for repair, so the fault is unlikely to be theirs",
		"Fix the common cause, or annotate nodes plimsoll.dev/replace=true.")
	NodesToReplace = define(TopicGroup, "NODES_TO_REPLACE",
		"{group} has {count} node(s) to replace for {cause}, with {nodes} under way",
		"Ask about one of them to see what it waits for.")
	DriftOnlyReported = define(TopicGroup, "DRIFT_ONLY_REPORTED",
		"{group} has {count} node(s) unlike what it would launch now",
		"Set replaceDrifted for the group to have them replaced.")
	ReplacementNodes = define(TopicGroup, "REPLACEMENT_NODES",
		"{group} grows by {nodes} node(s) to replace {victims} for {cause}",
		"Nothing: the old node goes once its pods have room.")
)
