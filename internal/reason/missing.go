package reason

// What a report lacks, and why.
var (
	NoController = define(TopicWarning, "NO_CONTROLLER",
		"no controller has sent the cluster yet, so nothing is known of its nodes and pods, and there is no plan",
		"Start plimsoll controller. If it runs, its log says why it does not reach this backend.")
	ProviderDown = define(TopicWarning, "PROVIDER_DOWN",
		"no group of the provider {provider} can be read, so none of them grows or shrinks: {error}",
		"Check that the provider runs, and its address and credentials. Replicas are still scaled.")
	HistoryNotStored = define(TopicWarning, "HISTORY_NOT_STORED",
		"the history is not stored, so a restart loses its latest entries: {error}",
		"Let the controller read and write the ConfigMap plimsoll-history in its namespace.")
)
