package reason

// Why part of the demand is left out of one plan.
var (
	TooManyReplicas = define(TopicWorkload, "TOO_MANY_REPLICAS",
		"no node is ordered ahead for {count} replica(s), as one workload's are planned for {limit} at a time",
		"Check the number of replicas. In a cluster, the rest are planned for as the first are created.")
	TooManyNodes = define(TopicGroup, "TOO_MANY_NODES",
		"the plan orders {limit} nodes, which is the most for one plan",
		"Check the number of replicas. In a cluster, the next plan orders more.")
)
