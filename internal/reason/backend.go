package reason

// What the backend finds amiss around the planner.
var (
	VersionSkew = define(TopicWarning, "VERSION_SKEW",
		"the controller is version {controller} and the backend {backend}, so one may not know the other's rules",
		"Run the same release of both.")
	NoteIgnored = define(TopicWarning, "NOTE_IGNORED",
		"the note stored by an earlier backend was ignored: {error}",
		"Nothing: templates and back-offs are learned again, and the note is replaced.")
	NoteTrimmed = define(TopicWarning, "NOTE_TRIMMED",
		"the note is too large for its ConfigMap, so a restart of the backend would lose {detail}",
		"List fewer groups, or state their templates in full.")
	ControllerLacks = define(TopicWarning, "CONTROLLER_LACKS",
		"the controller is too old to {detail}",
		"Upgrade the controller.")
	OverridesNotAllowed = define(TopicWarning, "OVERRIDES_NOT_ALLOWED",
		"planning.removal.deadlineOverrides has no effect, because the controller does not allow it",
		"Set the chart's controller.allowOverrides, or give the controller --allow-overrides and the right to delete pods.")
	ControllerAway = define(TopicWarning, "CONTROLLER_AWAY",
		"the controller has not vouched for the cluster since {since}, so this plan is old and is not carried out",
		"Check that the controller runs, and that it reaches both the API server and this backend.")
	ControllerInDryRun = define(TopicWarning, "CONTROLLER_IN_DRY_RUN",
		"the controller is in a dry run, so nothing in this plan is carried out",
		"Start the controller without --dry-run.")
	FileNotApplied = define(TopicWarning, "FILE_NOT_APPLIED",
		"the last good content of a file stays in force: {error}",
		"Fix the file. It is read again without a restart.")
	FilePartlyApplied = define(TopicWarning, "FILE_PARTLY_APPLIED",
		"only the good part of a file of credentials is in force, and the rest grants nothing: {error}",
		"Fix the file. It is read again without a restart.")
	ProvidersChanged = define(TopicWarning, "PROVIDERS_CHANGED",
		"the config file's providers differ from those that the backend started with",
		"Restart the backend.")
)
