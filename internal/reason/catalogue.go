package reason

// Reasons that concern a catalogue.
var (
	OfferingUnavailable = define(TopicGroup, "OFFERING_UNAVAILABLE",
		"{offerings} of {group} cannot be had until {until}: {message}",
		"Wait, or let the pods and the group's requirements allow more types or zones.")
	ReservationFull = define(TopicGroup, "RESERVATION_FULL",
		"all {count} reserved instance(s) of {offering} in {group} are taken",
		"Reserve more, or let the pods use other capacity.")
	GroupLimit = define(TopicGroup, "GROUP_LIMIT",
		"another node of {group} would pass the limit of {limit} {resource} for \"{match}\"",
		"Raise planning.groups[].limits.")
	NoOfferings = define(TopicGroup, "NO_OFFERINGS",
		"none of the {count} offering(s) of {group} can be used: {detail}",
		"Check planning.groups[].requirements against the provider's catalogue.")
	WouldShareOnePool = define(TopicStaying, "WOULD_SHARE_ONE_POOL",
		"all replicas of {workload} would be on {offering}, where one spot interruption could take them all",
		"Nothing: the node keeps the workload available. It can go once a replica runs on another type or in another zone.")
	OfferingsLeftOut = define(TopicWarning, "OFFERINGS_LEFT_OUT",
		"part of the catalogue of {group} is left out: {detail}",
		"Correct the catalogue at the provider. The other offerings are used.")
)
