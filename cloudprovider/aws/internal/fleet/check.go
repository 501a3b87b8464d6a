package fleet

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/aws/internal/failure"
)

// Check tries each pool's settings and permissions. The writes are dry runs.
func (ps *Pools) Check(ctx context.Context, report func(subject string, err error)) {
	byPool, _, err := ps.instances.list(ctx)
	report("list the pools' instances in "+ps.API.Options().Region, err)
	for _, group := range ps.abandoned(byPool, time.Time{}) {
		report(group.ID, failure.Misconfigured("%s", group.Hold.Message))
	}
	for _, spec := range ps.Specs {
		about := func(subject string, err error) { report(spec.Name+": "+subject, err) }
		v, err := ps.view(ctx, ps.pools[spec.Name], byPool[spec.Name])
		for err == nil && v.awaitsPrices && ctx.Err() == nil {
			v, err = ps.view(ctx, ps.pools[spec.Name], byPool[spec.Name])
		}
		if err != nil {
			about("make its catalogue", err)
			continue
		}
		about(fmt.Sprintf("has %d offerings in %d zones", len(v.Catalogue.Offerings), len(v.roomy)), nil)
		for _, subject := range slices.Sorted(maps.Keys(v.unread)) {
			about("read "+subject, v.unread[subject])
		}
		for _, shortage := range v.Shortages {
			about("shortage", shortage.Err)
		}
		ps.tryLaunch(ctx, v, about)
		ps.tryTermination(ctx, v, about)
	}
}

func (ps *Pools) tryLaunch(ctx context.Context, v *view, report func(string, error)) {
	if len(v.Catalogue.Offerings) == 0 {
		return
	}
	choice := v.catalogue.byID[v.Catalogue.Offerings[0].ID]
	request := ps.fleetRequest(v, order{token: rand.Text(), count: 1, offerings: []offering{choice}})
	request.DryRun = new(true)
	_, err := ps.API.CreateFleet(ctx, request)
	report("may call "+createFleet, failure.OfDryRun(createFleet, err))
	// A fleet launches with its caller's permissions, and its dry run does not try those.
	run := &ec2.RunInstancesInput{
		DryRun: new(true), MinCount: new(int32(1)), MaxCount: new(int32(1)),
		LaunchTemplate: &types.LaunchTemplateSpecification{LaunchTemplateId: &v.launch.TemplateID, Version: &v.launch.Version},
		InstanceType:   types.InstanceType(choice.kind), ImageId: &v.launch.Image, SubnetId: &v.roomy[choice.zone][0].id,
		TagSpecifications: slices.DeleteFunc(request.TagSpecifications, func(t types.TagSpecification) bool { return t.ResourceType == types.ResourceTypeFleet }),
	}
	if v.launch.Interfaces {
		run.NetworkInterfaces = []types.InstanceNetworkInterfaceSpecification{{DeviceIndex: new(int32(0)), SubnetId: run.SubnetId}}
		run.SubnetId = nil
	}
	_, err = ps.API.RunInstances(ctx, run)
	report("may call ec2:RunInstances, with ec2:CreateTags and iam:PassRole", failure.OfDryRun("ec2:RunInstances", err))
}

func (ps *Pools) tryTermination(ctx context.Context, v *view, report func(string, error)) {
	const action = "ec2:TerminateInstances"
	at := slices.IndexFunc(v.members, instance.live)
	if at < 0 {
		report("may call "+action, fmt.Errorf("%w: it cannot be tried until the pool has an instance", errors.ErrUnsupported))
		return
	}
	_, err := ps.API.TerminateInstances(ctx, &ec2.TerminateInstancesInput{DryRun: new(true), InstanceIds: []string{v.members[at].id}})
	report("may call "+action, failure.OfDryRun(action, err))
}
