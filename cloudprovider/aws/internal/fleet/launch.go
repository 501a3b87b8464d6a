package fleet

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"golang.org/x/sync/errgroup"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/aws/internal/failure"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/aws/internal/machine"
)

const (
	createFleet = "ec2:CreateFleet"
	// mostOverrides is the only limit that AWS states for a fleet's choices.
	mostOverrides = 300
	// mostInstances is half of the launches that an account may make in a burst.
	mostInstances = 500
	// mostFleets is how many are asked for at a time.
	mostFleets   = 10
	fleetTimeout = time.Minute
)

// order is one fleet. A fleet has one capacity type, so a launch takes one for each that its offerings have.
type order struct {
	token     string
	count     int
	offerings []offering
}

func (o order) capacity() string { return o.offerings[0].capacity }

// outcome is what came of a fleet, or of all of a launch's.
type outcome struct {
	launched int
	// refused is why some were not, and unknown is set if more may have been.
	refused, unknown error
	// unspent is set if EC2 made no fleet of the token, so that a repeat of the request could still get one.
	unspent bool
}

func (o outcome) plus(other outcome) outcome {
	return outcome{launched: o.launched + other.launched, refused: cmp.Or(other.refused, o.refused), unknown: cmp.Or(o.unknown, other.unknown)}
}

// Launch may be repeated at any point, also by a new process: each fleet's token follows from the request, and tags its instances.
func (ps *Pools) Launch(ctx context.Context, request cloudprovider.LaunchRequest) error {
	if request.ID == "" {
		return fmt.Errorf("%w: a launch needs an ID", cloudprovider.ErrRefused)
	}
	// A token is the account's, and at most 64 characters long.
	scope := sha256.Sum256([]byte(ps.Cluster + "/" + request.Group))
	prefix := fmt.Sprintf("%s.%x.", request.ID, scope[:6])
	return ps.write(ctx, request.Group, func(p *pool, v *view) error {
		needed, err := v.checkLaunch(request, prefix)
		if !needed {
			return err
		}
		launches := split(request.Launches)
		outcomes := make([]outcome, len(launches))
		var work errgroup.Group
		work.SetLimit(mostFleets)
		for i, launch := range launches {
			work.Go(func() error {
				outcomes[i] = ps.launch(ctx, p, v, launch, fmt.Sprintf("%s%d.", prefix, i))
				return nil
			})
		}
		_ = work.Wait()
		return verdict(outcomes, request.To-request.From)
	})
}

// checkLaunch judges a repeat as if its own instances were not there, so that it finishes what a restart cut short.
func (v *view) checkLaunch(request cloudprovider.LaunchRequest, prefix string) (needed bool, _ error) {
	group, earlier := v.NodeGroup, 0
	for _, member := range v.members {
		if strings.HasPrefix(member.token, prefix) {
			earlier++
			if member.live() {
				group.TargetSize--
			}
		}
	}
	if earlier > 0 && earlier >= request.To-request.From {
		return false, nil
	}
	needed, err := group.CheckLaunch(request)
	if !needed && earlier > 0 {
		return false, fmt.Errorf("%w: %d of %d instances were launched before", cloudprovider.ErrPartial, earlier, request.To-request.From)
	}
	return needed, err
}

func split(launches []cloudprovider.Launch) (parts []cloudprovider.Launch) {
	for _, launch := range launches {
		for left := launch.Count; left > 0; left -= mostInstances {
			parts = append(parts, cloudprovider.Launch{Count: min(left, mostInstances), Offerings: launch.Offerings})
		}
	}
	return parts
}

func verdict(outcomes []outcome, wanted int) error {
	var all outcome
	for _, one := range outcomes {
		all = all.plus(one)
	}
	switch {
	case all.launched >= wanted:
		return nil
	case all.unknown != nil:
		return fmt.Errorf("%w: %s", cloudprovider.ErrOutcomeUnknown, all.unknown.Error())
	case all.launched > 0:
		return fmt.Errorf("%w: %d of %d instances: %s", cloudprovider.ErrPartial, all.launched, wanted, all.refused.Error())
	}
	return all.refused
}

// launch tries each capacity type in the order of its best offering, for what those before it left.
func (ps *Pools) launch(ctx context.Context, p *pool, v *view, launch cloudprovider.Launch, prefix string) outcome {
	all := outcome{refused: fmt.Errorf("%w: the pool no longer has the offerings", cloudprovider.ErrOutOfCapacity)}
	for _, offerings := range v.byCapacityType(launch.Offerings) {
		if ctx.Err() != nil {
			all.refused = failure.Unwritten(ctx.Err())
			break
		}
		o := order{token: prefix + offerings[0].capacity, count: launch.Count - all.launched, offerings: offerings}
		result := ps.order(ctx, p, v, o)
		if errors.Is(result.refused, cloudprovider.ErrMisconfigured) && o.capacity() != cloudprovider.OnDemand {
			// The shortage names the cause. As the request's error, it would stop the pool from buying on demand too.
			result.refused = fmt.Errorf("%w: no %s capacity can be bought: %s", cloudprovider.ErrOutOfCapacity, o.capacity(), result.refused.Error())
		}
		all = all.plus(result)
		if all.launched >= launch.Count {
			return outcome{launched: all.launched}
		}
		// After the first two, the next capacity type could come on top of this one. Throttling is no reason to pay for it.
		if all.unknown != nil || result.unspent || errors.Is(all.refused, cloudprovider.ErrThrottled) {
			break
		}
	}
	return all
}

func (v *view) byCapacityType(ids []string) (sets [][]offering) {
	for _, id := range ids {
		o, offered := v.catalogue.byID[id]
		if !offered {
			continue
		}
		switch at := slices.IndexFunc(sets, func(set []offering) bool { return set[0].capacity == o.capacity }); {
		case at < 0:
			sets = append(sets, []offering{o})
		case len(sets[at]) < mostOverrides && !slices.Contains(sets[at], o):
			sets[at] = append(sets[at], o)
		}
	}
	return sets
}

func (ps *Pools) order(ctx context.Context, p *pool, v *view, o order) outcome {
	listed := 0
	for _, member := range v.members {
		if member.token == o.token {
			listed++
		}
	}
	if listed >= o.count {
		return outcome{launched: listed}
	}
	// The reply is worth having even if the caller has given up.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), fleetTimeout)
	defer cancel()
	request := ps.fleetRequest(v, o)
	reply, err := ps.API.CreateFleet(ctx, request, once)
	if refused := failure.Of(createFleet, err); refused != nil && !cloudprovider.LeavesOutcomeUnknown(refused) {
		if !errors.Is(refused, cloudprovider.ErrThrottled) {
			p.note(v, refusal{token: o.token, code: failure.Code(err), err: refused, offerings: o.offerings, total: true}, ps.Now())
		}
		return outcome{launched: listed, refused: refused, unspent: true}
	}
	if err != nil {
		reply, err = ps.API.CreateFleet(ctx, request, once)
	}
	if err != nil {
		// IdempotentParameterMismatch is among these: the fleet was asked for before, with another subnet or version.
		ps.instances.add(nil)
		return outcome{launched: listed, unknown: failure.Of(createFleet, err)}
	}
	return ps.record(p, v, o, reply)
}

func (ps *Pools) record(p *pool, v *view, o order, reply *ec2.CreateFleetOutput) (result outcome) {
	var launched []instance
	for _, set := range reply.Instances {
		result.launched += len(set.InstanceIds)
		chosen := v.matching(o, set.LaunchTemplateAndOverrides)
		for _, id := range set.InstanceIds {
			if len(chosen) == 1 {
				launched = append(launched, instance{id: id, pool: p.Name, token: o.token, offering: chosen[0], state: cloudprovider.InstanceCreating, created: ps.Now()})
			}
		}
	}
	ps.instances.add(launched)
	oneCause := !slices.ContainsFunc(reply.Errors, func(failed types.CreateFleetError) bool {
		return aws.ToString(failed.ErrorCode) != aws.ToString(reply.Errors[0].ErrorCode)
	})
	for _, failed := range reply.Errors {
		code := aws.ToString(failed.ErrorCode)
		r := refusal{
			token: o.token, code: code, err: failure.OfFleet(code, aws.ToString(failed.ErrorMessage)),
			offerings: v.matching(o, failed.LaunchTemplateAndOverrides), total: result.launched == 0 && oneCause,
		}
		p.note(v, r, ps.Now())
		if !errors.Is(result.refused, cloudprovider.ErrThrottled) {
			result.refused = r.err
		}
	}
	if result.launched < o.count && result.refused == nil {
		result.unknown = fmt.Errorf("%s: the reply has %d of %d instances, and no error", createFleet, result.launched, o.count)
	}
	return result
}

// matching returns the offerings of a fleet that part of its reply is about. An error may name none, and so be about all.
func (v *view) matching(o order, named *types.LaunchTemplateAndOverridesResponse) []offering {
	choice := machine.OrZero(machine.OrZero(named).Overrides)
	differs := func(stated, own string) bool { return stated != "" && stated != own }
	zone := aws.ToString(choice.AvailabilityZone)
	for _, s := range v.subnets.all {
		if s.id == aws.ToString(choice.SubnetId) {
			zone = s.zone
		}
	}
	return slices.DeleteFunc(slices.Clone(o.offerings), func(candidate offering) bool {
		return differs(string(choice.InstanceType), candidate.kind) || differs(zone, candidate.zone)
	})
}

// fleetRequest names the version and the image that the catalogue describes, so that a new instance has never drifted.
func (ps *Pools) fleetRequest(v *view, o order) *ec2.CreateFleetInput {
	config := types.FleetLaunchTemplateConfigRequest{
		LaunchTemplateSpecification: &types.FleetLaunchTemplateSpecificationRequest{LaunchTemplateId: &v.launch.TemplateID, Version: &v.launch.Version},
	}
	for rank, choice := range o.offerings {
		subnet := pick(v.roomy[choice.zone], o.token)
		override := types.FleetLaunchTemplateOverridesRequest{
			InstanceType: types.InstanceType(choice.kind), SubnetId: &subnet, AvailabilityZone: &choice.zone, ImageId: &v.launch.Image,
		}
		if choice.capacity != cloudprovider.Spot {
			override.Priority = new(float64(rank))
		}
		config.Overrides = append(config.Overrides, override)
	}
	request := &ec2.CreateFleetInput{
		Type: types.FleetTypeInstant, ClientToken: &o.token, LaunchTemplateConfigs: []types.FleetLaunchTemplateConfigRequest{config},
		TargetCapacitySpecification: &types.TargetCapacitySpecificationRequest{TotalTargetCapacity: new(int32(o.count))},
	}
	switch target := request.TargetCapacitySpecification; o.capacity() {
	case cloudprovider.Spot:
		// EC2 knows which are about to be taken back, and the ranking does not.
		target.DefaultTargetCapacityType = types.DefaultTargetCapacityTypeSpot
		request.SpotOptions = &types.SpotOptionsRequest{AllocationStrategy: types.SpotAllocationStrategyPriceCapacityOptimized}
	case cloudprovider.Reserved:
		target.DefaultTargetCapacityType = types.DefaultTargetCapacityTypeReservedCapacity
		request.ReservedCapacityOptions = v.reservedOptions(o)
	default:
		target.DefaultTargetCapacityType = types.DefaultTargetCapacityTypeOnDemand
		request.OnDemandOptions = &types.OnDemandOptionsRequest{AllocationStrategy: types.FleetOnDemandAllocationStrategyPrioritized}
	}
	tags := []types.Tag{
		{Key: new(clusterTag), Value: &ps.Cluster}, {Key: new(poolTag), Value: &v.ID}, {Key: new(launchTag), Value: &o.token},
		{Key: new(capacityTypeTag), Value: new(o.capacity())}, {Key: new("kubernetes.io/cluster/" + ps.Cluster), Value: new("owned")},
	}
	for _, resource := range []types.ResourceType{types.ResourceTypeInstance, types.ResourceTypeVolume, types.ResourceTypeFleet} {
		request.TagSpecifications = append(request.TagSpecifications, types.TagSpecification{ResourceType: resource, Tags: tags})
	}
	return request
}

// reservedOptions has no fallback: a type that was chosen for being paid for may be far too dear on demand.
func (v *view) reservedOptions(o order) *types.ReservedCapacityOptionsRequest {
	reserved, target := v.reserved(), &types.FleetCapacityReservationTargetRequest{}
	for _, choice := range o.offerings {
		target.CapacityReservationIds = append(target.CapacityReservationIds, reserved[choice].ids...)
	}
	return &types.ReservedCapacityOptionsRequest{
		AllocationStrategy: types.ReservedCapacityAllocationStrategyPrioritized, CapacityReservationTarget: target,
		ReservationTypes: []types.FleetReservationType{types.FleetReservationTypeOnDemandCapacityReservation},
	}
}
