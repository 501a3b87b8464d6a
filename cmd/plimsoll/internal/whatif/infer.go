package whatif

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/sim"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// inferredRoom is how far an inferred group may grow, since Nodes do not tell their group's bounds.
const inferredRoom = 5000

// groupLabels name a node's group on the common platforms. The first that a node has counts.
var groupLabels = []string{
	"eks.amazonaws.com/nodegroup",
	"alpha.eksctl.io/nodegroup-name",
	"cloud.google.com/gke-nodepool",
	"kubernetes.azure.com/agentpool",
	"karpenter.sh/nodepool",
	"kops.k8s.io/instancegroup",
	"doks.digitalocean.com/node-pool",
	"lke.linode.com/pool-id",
	sim.GroupLabel,
}

// inferGroups gives a snapshot the groups that its Nodes' labels name.
// An empty label stands for the well-known ones. The planner learns each group's template from its nodes.
func (in *input) inferGroups(snapshot *plimsollv1.Snapshot, label string) error {
	labels := groupLabels
	if label != "" {
		labels = []string{label}
	}
	pools, used := map[string][]*plimsollv1.Node{}, map[string]bool{}
	for _, node := range snapshot.GetCluster().GetNodes() {
		if i := slices.IndexFunc(labels, func(key string) bool { return node.GetLabels()[key] != "" }); i >= 0 {
			name := node.GetLabels()[labels[i]]
			pools[name], used[labels[i]] = append(pools[name], node), true
		}
	}
	if len(pools) == 0 {
		if label != "" {
			return fmt.Errorf("no Node has the label %s", label)
		}
		return errors.New("no node groups are known: add a snapshot or a saved ListNodeGroups reply, pass a --config with providers, or pass Nodes and --group-label")
	}
	snapshot.Groups = nil
	for name, nodes := range pools {
		snapshot.Groups = append(snapshot.Groups, groupsOfPool(name, nodes)...)
	}
	slices.SortFunc(snapshot.Groups, func(a, b *plimsollv1.NodeGroup) int { return cmp.Compare(a.GetId(), b.GetId()) })
	in.note("The groups are inferred from the Nodes' label %s. Nodes tell neither bounds nor prices, and empty groups are missing.",
		strings.Join(slices.Sorted(maps.Keys(used)), " and "))
	return nil
}

// zonalPoolLabels name the pools whose zones are sized one by one. In any other, the cloud chooses the zone.
var zonalPoolLabels = []string{"cloud.google.com/gke-nodepool", "karpenter.sh/nodepool"}

// groupsOfPool splits a pool by instance type where that differs, and by zone where a zone can be asked for.
func groupsOfPool(name string, nodes []*plimsollv1.Node) []*plimsollv1.NodeGroup {
	keys := []string{corev1.LabelInstanceTypeStable}
	if slices.ContainsFunc(zonalPoolLabels, func(key string) bool { return nodes[0].GetLabels()[key] != "" }) {
		keys = append(keys, corev1.LabelTopologyZone)
	}
	var varying []string
	for _, key := range keys {
		if slices.ContainsFunc(nodes, func(node *plimsollv1.Node) bool { return node.GetLabels()[key] != nodes[0].GetLabels()[key] }) {
			varying = append(varying, key)
		}
	}
	groups := map[string]*plimsollv1.NodeGroup{}
	for _, node := range nodes {
		id := name
		for _, key := range varying {
			id += "/" + node.GetLabels()[key]
		}
		if groups[id] == nil {
			groups[id] = &plimsollv1.NodeGroup{Id: id, MaxSize: inferredRoom}
		}
		node.ProviderId = cmp.Or(node.GetProviderId(), "inferred://"+node.GetName())
		group := groups[id]
		group.TargetSize++
		group.MaxSize++
		group.Instances = append(group.Instances, &plimsollv1.Instance{
			Id: node.GetProviderId(), State: plimsollv1.InstanceState_INSTANCE_STATE_RUNNING, CreateTime: node.GetCreateTime(),
		})
	}
	return slices.Collect(maps.Values(groups))
}
