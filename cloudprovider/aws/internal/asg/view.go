package asg

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/aws/internal/machine"
)

// EnabledTag is the one by which Cluster Autoscaler finds groups, together with TagPrefix and the cluster's name.
const (
	TagPrefix  = "k8s.io/cluster-autoscaler/"
	EnabledTag = TagPrefix + "enabled"
)

// view is a reading with the recent writes laid over it, and what that comes to in the contract's terms.
type view struct {
	cloudprovider.NodeGroup
	reading reading
	state   *state
	design  design
	// desired is AWS's capacity, and live the number of instances that count towards it.
	desired, live int
	// lagging is set if the reading is older than a write.
	lagging bool
}

func (g *Groups) view(ctx context.Context, r reading, s *state) (v *view, err error) {
	if r.DesiredCapacity == nil || r.MinSize == nil || r.MaxSize == nil || r.Instances == nil {
		return nil, errors.New("AWS's reply lacks the group's sizes or its instances")
	}
	s.event = r.event
	s.expire(g.Now())
	v = &view{reading: r, state: s, NodeGroup: cloudprovider.NodeGroup{ID: r.name, MinSize: machine.Int(r.MinSize), MaxSize: machine.Int(r.MaxSize), Read: r.asked}}
	if v.design, err = g.design(ctx, r); err != nil {
		return nil, err
	}
	v.Template = v.design.template
	v.desired, v.lagging = s.desired(machine.Int(r.DesiredCapacity))
	v.addInstances()
	// Protection from scale-in can keep more instances than are desired, for good.
	v.TargetSize = max(v.desired, v.live)
	v.Hold = v.hold(g.Now().Sub(s.rebalanceDenied) < deniedWait)
	if weighted(r) {
		// Capacity in other units would pass for nodes on their way.
		v.MinSize, v.TargetSize, v.MaxSize = v.live, v.live, v.live
		return v, nil
	}
	g.reviewShortfall(ctx, v)
	for _, id := range s.standIns {
		v.Instances = append(v.Instances, cloudprovider.Instance{ID: id, State: cloudprovider.InstanceCreating, Failure: s.failure})
	}
	return v, nil
}

func (v *view) addInstances() {
	for _, instance := range v.reading.Instances {
		state, member := stateOf(instance.LifecycleState)
		if _, terminated := v.state.terminated[aws.ToString(instance.InstanceId)]; terminated {
			state = cloudprovider.InstanceDeleting
		}
		if !member {
			continue
		}
		v.Instances = append(v.Instances, cloudprovider.Instance{ID: providerID(instance), State: state})
		if state != cloudprovider.InstanceDeleting {
			v.live++
		}
	}
}

func providerID(instance types.Instance) string {
	return "aws:///" + aws.ToString(instance.AvailabilityZone) + "/" + aws.ToString(instance.InstanceId)
}

// stateOf goes by the part of a lifecycle state before its colon. An instance that is set aside is no member:
// it does not count towards the capacity, so removing it with a decrement would cost another instance.
func stateOf(lifecycle types.LifecycleState) (state cloudprovider.InstanceState, member bool) {
	switch stage(lifecycle) {
	case "Pending":
		return cloudprovider.InstanceCreating, true
	case "InService":
		return cloudprovider.InstanceRunning, true
	case "Terminating", "Terminated":
		return cloudprovider.InstanceDeleting, true
	case "EnteringStandby", "Standby", "Detaching", "Detached", "Warmed":
		return cloudprovider.InstanceUnknown, false
	}
	return cloudprovider.InstanceUnknown, true
}

func stage(lifecycle types.LifecycleState) string {
	stage, _, _ := strings.Cut(string(lifecycle), ":")
	return stage
}

func (v *view) hold(rebalanceDenied bool) *cloudprovider.Hold {
	r := v.reading
	all := func(message string) *cloudprovider.Hold { return &cloudprovider.Hold{Message: message} }
	removals := func(message string) *cloudprovider.Hold {
		return &cloudprovider.Hold{Message: message, AllowsGrowth: true}
	}
	odd := slices.IndexFunc(r.Instances, func(i types.Instance) bool {
		state, member := stateOf(i.LifecycleState)
		return member && state == cloudprovider.InstanceUnknown
	})
	switch {
	case strings.EqualFold(r.tags[EnabledTag], "false"):
		return all("its tag " + EnabledTag + " is false")
	case aws.ToString(r.Status) != "":
		return all("AWS gives its status as " + aws.ToString(r.Status))
	case aws.ToString(machine.OrZero(r.Operator).Principal) != "":
		return all("only " + *r.Operator.Principal + " may change it")
	case weighted(r):
		return all("its capacity is not counted in instances, because of weights or its desired capacity type")
	case suspended(r, "Launch"):
		return all("its Launch process is suspended")
	case suspended(r, "Terminate"):
		return removals("its Terminate process is suspended")
	case v.design.updating:
		return removals("EKS is updating its node group")
	case aws.ToBool(machine.OrZero(machine.OrZero(r.WarmPoolConfiguration).InstanceReusePolicy).ReuseOnScaleIn):
		return removals("its warm pool takes instances back, which would leave their Nodes behind; turn ReuseOnScaleIn off")
	case odd >= 0:
		// Whether it counts towards the capacity is not known.
		return removals(fmt.Sprintf("instance %s is in the state %s", aws.ToString(r.Instances[odd].InstanceId), r.Instances[odd].LifecycleState))
	case rebalances(r) && rebalanceDenied:
		return removals("AZRebalance would terminate nodes that are not drained; suspend it, or allow autoscaling:SuspendProcesses")
	}
	return nil
}

func weighted(r reading) bool {
	heavy := func(weight *string) bool { return weight != nil && *weight != "" && *weight != "1" }
	unit := aws.ToString(r.DesiredCapacityType)
	return unit != "" && unit != "units" ||
		slices.ContainsFunc(overrides(r), func(o types.LaunchTemplateOverrides) bool { return heavy(o.WeightedCapacity) }) ||
		slices.ContainsFunc(r.Instances, func(i types.Instance) bool { return heavy(i.WeightedCapacity) })
}

func suspended(r reading, process string) bool {
	return slices.ContainsFunc(r.SuspendedProcesses, func(p types.SuspendedProcess) bool { return aws.ToString(p.ProcessName) == process })
}

// rebalances tells whether AWS may answer a removal in one zone by terminating an instance in another.
func rebalances(r reading) bool { return len(r.AvailabilityZones) > 1 && !suspended(r, rebalance) }
