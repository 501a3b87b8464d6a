package asg

import (
	"context"
	"maps"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/aws/internal/failure"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/aws/internal/machine"
)

type nodegroupName struct{ cluster, name string }

// nodegroup is what EKS adds to a managed node group's Auto Scaling group.
type nodegroup struct {
	labels, tags map[string]string
	taints       []cloudprovider.Taint
	updating     bool
}

var effects = map[types.TaintEffect]string{
	types.TaintEffectNoSchedule: "NoSchedule", types.TaintEffectPreferNoSchedule: "PreferNoSchedule", types.TaintEffectNoExecute: "NoExecute",
}

func (g *Groups) readNodegroup(ctx context.Context, name nodegroupName) (nodegroup, error) {
	reply, err := g.managed.DescribeNodegroup(ctx, &eks.DescribeNodegroupInput{ClusterName: &name.cluster, NodegroupName: &name.name})
	if err != nil {
		return nodegroup{}, failure.Of("eks:DescribeNodegroup", err)
	}
	found := machine.OrZero(reply.Nodegroup)
	n := nodegroup{
		labels: map[string]string{"eks.amazonaws.com/nodegroup": name.name, "eks.amazonaws.com/capacityType": string(found.CapacityType)},
		tags:   found.Tags, updating: found.Status == types.NodegroupStatusUpdating || found.Status == types.NodegroupStatusDeleting,
	}
	if strings.HasPrefix(string(found.AmiType), "WINDOWS") {
		n.labels[osLabel] = "windows"
	}
	maps.Copy(n.labels, found.Labels)
	for _, taint := range found.Taints {
		n.taints = append(n.taints, cloudprovider.Taint{Key: aws.ToString(taint.Key), Value: aws.ToString(taint.Value), Effect: effects[taint.Effect]})
	}
	return n, nil
}
