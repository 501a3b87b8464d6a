package drainrecord

import (
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ownValue tells the controller's label from a user's, even if the record is lost.
// Load balancers' controllers exclude a node for any value, or for any but a false one.
const ownValue = "plimsoll"

// OwnsLabel reports whether it was a removal that excluded the node from load balancers.
func OwnsLabel(node *corev1.Node) bool {
	return node.Labels[corev1.LabelNodeExcludeBalancers] == ownValue
}

// setLabel excludes a node from load balancers unless its user has, and returns the value that it replaced.
func setLabel(node *corev1.Node) (replaced string) {
	value, set := node.Labels[corev1.LabelNodeExcludeBalancers]
	if excluded, err := strconv.ParseBool(value); set && (excluded || err != nil) {
		return ""
	}
	metav1.SetMetaDataLabel(&node.ObjectMeta, corev1.LabelNodeExcludeBalancers, ownValue)
	return value
}

// restoreLabel undoes setLabel, unless someone has set the label since.
func restoreLabel(node *corev1.Node, replaced string) {
	switch {
	case !OwnsLabel(node):
	case replaced == "":
		delete(node.Labels, corev1.LabelNodeExcludeBalancers)
	default:
		node.Labels[corev1.LabelNodeExcludeBalancers] = replaced
	}
}
