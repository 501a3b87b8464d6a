package wire

import plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"

// Capabilities returns what this release's controller can do, and its backend can ask for.
func Capabilities() []plimsollv1.Capability {
	return []plimsollv1.Capability{
		plimsollv1.Capability_CAPABILITY_DRAIN_TERMS,
		plimsollv1.Capability_CAPABILITY_FINISHING_NODES,
		plimsollv1.Capability_CAPABILITY_EVICT_LOCAL_STORAGE_PODS,
		plimsollv1.Capability_CAPABILITY_PARTIAL_DRAINS,
		plimsollv1.Capability_CAPABILITY_NODE_CONDITIONS,
		plimsollv1.Capability_CAPABILITY_SURGE,
		plimsollv1.Capability_CAPABILITY_STEERING,
		plimsollv1.Capability_CAPABILITY_CATALOGUES,
		plimsollv1.Capability_CAPABILITY_OVERRIDES,
		plimsollv1.Capability_CAPABILITY_BATCH,
	}
}
