package reason

// Why a group has its size, or does not grow.
var (
	PodsNeedNodes = define(TopicGroup, "PODS_NEED_NODES",
		"{nodes} more node(s) of {group} for {demand}",
		"The nodes are removed again once their pods fit elsewhere.")
	BelowMinimum = define(TopicGroup, "BELOW_MINIMUM",
		"{group} needs {nodes} more node(s) to have its minimum of {minimum} working",
		"Lower the group's minimum at the provider.")
	CheaperNodes = define(TopicGroup, "CHEAPER_NODES",
		"{nodes} more node(s) of {group} to replace {victims}, for {saving} an hour less",
		"Set the mode of the replaced nodes' group to RemoveEmpty to stop replacements.")
	OrderCancelled = define(TopicGroup, "ORDER_CANCELLED",
		"no pod needs the {nodes} unbuilt node(s) of {group} any more",
		"New demand orders them again.")
	OrderExpired = define(TopicGroup, "ORDER_EXPIRED",
		"{group} did not build {nodes} ordered node(s) within {timeout}",
		"Check the provider's capacity and quota.")
	NodesOnTheirWay = define(TopicGroup, "NODES_ON_THEIR_WAY",
		"{group} has {nodes} node(s) on the way",
		"Wait. A node that is not ready within {timeout} is given up, and another group is tried.")
	SizeFitsDemand = define(TopicGroup, "SIZE_FITS_DEMAND",
		"no pod needs more nodes than {group} has or has ordered",
		"It grows when it is the cheapest way to house a waiting pod, and shrinks when a node's pods fit elsewhere.")
	GroupAtMaximum = define(TopicGroup, "GROUP_AT_MAXIMUM",
		"{group} is at its maximum of {maximum}",
		"Raise the group's maximum at the provider.")
	ClusterLimit = define(TopicGroup, "CLUSTER_LIMIT",
		"another node of {group} would pass the cluster's limit of {limit} {resource}",
		"Raise planning.limits.")
	GroupBackedOff = define(TopicGroup, "GROUP_BACKED_OFF",
		"{group} is passed over until {until}, after this failure: {message}",
		"Fix the cause at the provider, or add another group that can take the pods.")
	GroupUnreadable = define(TopicGroup, "GROUP_UNREADABLE",
		"{group} cannot be read, so it is left alone: {message}",
		"Fix the provider or its credentials. Other groups carry on.")
	GroupOnHold = define(TopicGroup, "GROUP_ON_HOLD",
		"the provider has {group} on hold: {message}",
		"Wait for the hold to end.")
	GroupMode = define(TopicGroup, "GROUP_MODE",
		"{group} is in mode {mode}",
		"Change planning.groups[].mode.")
	NoTemplate = define(TopicGroup, "NO_TEMPLATE",
		"nothing tells what a node of {group} looks like: {detail}",
		"State cpu and memory under planning.groups[].template.allocatable, or add one node by hand for Plimsoll to learn from.")
	InstanceMayBeNode = define(TopicGroup, "INSTANCE_MAY_BE_NODE",
		"instance {instance} matches no node, but is kept because node {node} with provider ID \"{provider_id}\" matches no instance and could be the same machine",
		"Make the provider's instance IDs equal the nodes' spec.providerID.")
)

// Warnings about the cluster as a whole.
var (
	ClusterUnhealthy = define(TopicWarning, "CLUSTER_UNHEALTHY",
		"{unready} of {nodes} nodes are not ready, so no node is removed",
		"Removals resume when at most 45% of the nodes, or at most 3, are unready.")
	DrainsHalted = define(TopicWarning, "DRAINS_HALTED",
		"pod {pod} stays pending after an eviction, so drains are halted",
		"Drains resume once it has a node.")
	ExtendedResourceByDRA = define(TopicWarning, "EXTENDED_RESOURCE_BY_DRA",
		"a device class stands in for the resource {resource}; only nodes that advertise it as allocatable are counted as having it",
		"Have pods ask for such devices through a ResourceClaim.")
	PriceUnknown = define(TopicWarning, "PRICE_UNKNOWN",
		"no price is known for {count} group(s), starting with {group}; such a group is chosen by its size, takes no part in replacements by cheaper nodes, and is left out of costs",
		"Set each such group's hourlyPrice under planning.groups.")
	PriceImplausible = define(TopicWarning, "PRICE_IMPLAUSIBLE",
		"the provider's price for {group}, {price} an hour, {detail}, so it counts as unknown",
		"Set the group's hourlyPrice under planning.groups. Until then it takes no part in replacements.")
	InstanceOutsideTarget = define(TopicWarning, "INSTANCE_OUTSIDE_TARGET",
		"instance {instance} is no working node, and the target of {group} does not seem to count it, so it is left alone",
		"If it is not on standby, delete it at the provider without lowering the target.")
	SettingsMatchNoGroup = define(TopicWarning, "SETTINGS_MATCH_NO_GROUP",
		"the settings for \"{match}\" in planning.groups match no group, so they have no effect",
		"Correct the match, or remove the entry. plimsoll status lists the groups' IDs.")
	UnknownObjects = define(TopicWarning, "UNKNOWN_OBJECTS",
		"the controller sends {count} object(s) of kinds that this backend does not know",
		"Upgrade the backend.")
)
