package reason

// What the controller vetoed or failed to do. Its vetoes also use the reasons why a pod may not be evicted.
var (
	ResizeFailed = define(TopicController, "RESIZE_FAILED",
		"resizing the group from {from} to {to} failed: {error}",
		"Fix what the message names. The order is repeated for as long as a plan holds it.")
	NoteNotStored = define(TopicController, "NOTE_NOT_STORED",
		"no action starts, because the backend's note cannot be stored: {error}",
		"Let the controller write the ConfigMap plimsoll-note in its namespace.")
	NodeReplaced = define(TopicController, "NODE_REPLACED",
		"the plan names an earlier node of the same name",
		"Nothing: the next plan will see the new node.")
	ForeignDrain = define(TopicController, "FOREIGN_DRAIN",
		"the node has a {taint} taint that Plimsoll did not set",
		"Stop the other autoscaler, or remove the taint.")
	DrainTaintRemoved = define(TopicController, "DRAIN_TAINT_REMOVED",
		"someone removed the drain's taint or its record, so the node was given back",
		"To keep the node, annotate it cluster-autoscaler.kubernetes.io/scale-down-disabled=true.")
	DrainLimitReached = define(TopicController, "DRAIN_LIMIT_REACHED",
		"the controller's --max-drains={limit} allows no further removal now",
		"Wait for the drains under way, or raise the flag.")
	DrainTimedOut = define(TopicController, "DRAIN_TIMED_OUT",
		"pod {pod} could not be evicted within {timeout}, so the node was given back: {error}",
		"Loosen the pod's disruption budget, or raise the controller's --drain-timeout.")
	PodCameBack = define(TopicController, "POD_CAME_BACK",
		"pod {pod} landed on the node in place of an evicted one, so the node was given back",
		"Remove the pod's node name, or the toleration that matches every taint.")
	PodNotPlanned = define(TopicController, "POD_NOT_PLANNED",
		"pod {pod} is on the node, and the plan did not reckon with it",
		"Nothing, unless it recurs: then the backend does not see all pods, so restart the controller.")
	DrainFailed = define(TopicController, "DRAIN_FAILED",
		"a call to the API server failed: {error}",
		"Check the API server and the controller's role. The step is repeated for as long as a plan holds it.")
	DrainCalledOff = define(TopicController, "DRAIN_CALLED_OFF",
		"the plan no longer drains the node, so it was given back",
		"Nothing: the node is back in service.")
	BackendSilent = define(TopicController, "BACKEND_SILENT",
		"no plan has been in force for {duration}, so the node was given back",
		"Check the backend, and the controller's connection to it.")
	DeletionWithoutDrain = define(TopicController, "DELETION_WITHOUT_DRAIN",
		"the plan deletes a node that the controller has not drained as this instance",
		"Nothing, unless it recurs: a backend must list the drain first.")
	InstanceHasNode = define(TopicController, "INSTANCE_HAS_NODE",
		"the plan deletes the instance as one that never registered, but node {node} may be that machine",
		"Nothing, unless it recurs: compare the node's spec.providerID with the instance's ID.")
	DeletionRefused = define(TopicController, "DELETION_REFUSED",
		"the deletion was refused, so the instance stays: {error}",
		"Fix what the message names.")
	DeletionUnconfirmed = define(TopicController, "DELETION_UNCONFIRMED",
		"the deletion is not confirmed, so the instance may still be there: {error}",
		"Nothing, unless it lasts: the call is repeated for as long as a plan holds it, and a drained node stays drained.")
)

// What the controller warns of.
var (
	ClusterAutoscalerActive = define(TopicWarning, "CLUSTER_AUTOSCALER_ACTIVE",
		"Cluster Autoscaler is active, according to ConfigMap {configMap}",
		"Until it is stopped, run the controller with --dry-run or set the groups that both manage to Observe.")
	KubernetesIsNewer = define(TopicWarning, "KUBERNETES_IS_NEWER",
		"the cluster runs Kubernetes {cluster}, and the controller knows the fields of {known}",
		"Upgrade Plimsoll. Meanwhile, pods that set newer fields are reported and keep their nodes.")
)
