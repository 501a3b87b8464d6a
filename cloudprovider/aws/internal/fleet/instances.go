package fleet

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/aws/internal/failure"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/aws/internal/machine"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/aws/internal/paging"
)

// The tags that an instance has from its launch, so that none exists without them.
const (
	clusterTag = "plimsoll.dev/cluster"
	poolTag    = "plimsoll.dev/pool"
	// launchTag holds the client token of the instance's fleet, which starts with the ID of its request.
	launchTag       = "plimsoll.dev/launch"
	capacityTypeTag = "plimsoll.dev/capacity-type"
)

const (
	// recent is how long a list serves.
	recent = 2 * time.Second
	// lagWait is how long lists are taken to lag behind a write. AWS advises to allow a few minutes.
	lagWait = 5 * time.Minute
)

type instance struct {
	id string
	// pool is empty if the instance is not one of the cluster's pools'.
	pool, token              string
	offering                 offering
	template, version, image string
	state                    cloudprovider.InstanceState
	// gone is set once it has terminated. EC2 lists it for about an hour more.
	gone    bool
	created time.Time
	// reason is why it stopped or terminated.
	reason types.StateReason
}

func (i instance) providerID() string { return "aws:///" + i.offering.zone + "/" + i.id }

func (i instance) live() bool { return i.state != cloudprovider.InstanceDeleting }

// instances is EC2's list of the cluster's, with this process's writes laid over it.
type instances struct {
	api     *ec2.Client
	cluster string
	now     func() time.Time
	// listing lets one list be read at a time.
	listing sync.Mutex

	mu     sync.Mutex
	listed map[string]instance
	// read is when that list was asked for, and wrote when the last write ended.
	read, wrote time.Time
	// launched holds those that a list may lack, even after another has had them.
	launched   map[string]instance
	terminated map[string]time.Time
}

func newInstances(api *ec2.Client, cluster string, now func() time.Time) *instances {
	return &instances{api: api, cluster: cluster, now: now, launched: map[string]instance{}, terminated: map[string]time.Time{}}
}

// list returns the instances by pool, oldest first, and when EC2 was asked.
func (s *instances) list(ctx context.Context) (map[string][]instance, time.Time, error) {
	s.listing.Lock()
	defer s.listing.Unlock()
	if err := s.freshen(ctx); err != nil {
		return nil, time.Time{}, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	all := maps.Clone(s.launched)
	maps.Copy(all, s.listed)
	byPool := map[string][]instance{}
	for _, i := range all {
		if i.pool != "" {
			byPool[i.pool] = append(byPool[i.pool], s.overlay(i))
		}
	}
	for _, members := range byPool {
		slices.SortFunc(members, func(a, b instance) int { return cmp.Or(a.created.Compare(b.created), cmp.Compare(a.id, b.id)) })
	}
	return byPool, s.read, nil
}

func (s *instances) freshen(ctx context.Context) error {
	asked := s.now()
	s.mu.Lock()
	fresh := asked.Sub(s.read) < recent && s.read.After(s.wrote)
	s.mu.Unlock()
	if fresh {
		return nil
	}
	listed, err := s.describe(ctx, paging.Filter("tag:"+clusterTag, s.cluster))
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.listed, s.read = listed, asked
	for id, i := range s.launched {
		if latest, shown := listed[id]; shown {
			s.launched[id] = latest
		}
		if asked.Sub(i.created) > lagWait {
			delete(s.launched, id)
		}
	}
	maps.DeleteFunc(s.terminated, func(_ string, at time.Time) bool { return asked.Sub(at) > lagWait })
	return nil
}

func (s *instances) overlay(i instance) instance {
	if _, terminated := s.terminated[i.id]; terminated {
		i.state = cloudprovider.InstanceDeleting
	}
	return i
}

func (s *instances) describe(ctx context.Context, filter types.Filter) (map[string]instance, error) {
	found, err := paging.Instances(ctx, s.api, filter)
	if err != nil {
		return nil, err
	}
	byID := map[string]instance{}
	for _, described := range found {
		i := s.convert(described)
		if i.id == "" || described.State == nil || i.offering.zone == "" && i.live() {
			return nil, errors.New("ec2:DescribeInstances: the reply lacks an instance's ID, state or zone")
		}
		byID[i.id] = i
	}
	return byID, nil
}

func (s *instances) convert(described types.Instance) instance {
	tags := map[string]string{}
	for _, tag := range described.Tags {
		tags[aws.ToString(tag.Key)] = aws.ToString(tag.Value)
	}
	i := instance{
		id: aws.ToString(described.InstanceId), token: tags[launchTag], created: aws.ToTime(described.LaunchTime), reason: machine.OrZero(described.StateReason),
		template: tags["aws:ec2launchtemplate:id"], version: tags["aws:ec2launchtemplate:version"], image: aws.ToString(described.ImageId),
		offering: offering{kind: string(described.InstanceType), zone: aws.ToString(machine.OrZero(described.Placement).AvailabilityZone), capacity: cloudprovider.OnDemand},
	}
	// One that an Auto Scaling group has would be replaced at once, whatever its tags.
	if tags[clusterTag] == s.cluster && tags["aws:autoscaling:groupName"] == "" {
		i.pool = tags[poolTag]
	}
	switch {
	case described.InstanceLifecycle == types.InstanceLifecycleTypeSpot:
		i.offering.capacity = cloudprovider.Spot
	// One that was ordered on demand stays so if EC2 puts it in an open reservation: its pods may select that.
	case tags[capacityTypeTag] == cloudprovider.Reserved && aws.ToString(described.CapacityReservationId) != "":
		i.offering.capacity = cloudprovider.Reserved
	}
	switch machine.OrZero(described.State).Name {
	case types.InstanceStateNamePending:
		i.state = cloudprovider.InstanceCreating
	case types.InstanceStateNameRunning:
		i.state = cloudprovider.InstanceRunning
	case types.InstanceStateNameShuttingDown:
		i.state = cloudprovider.InstanceDeleting
	case types.InstanceStateNameTerminated:
		i.state, i.gone = cloudprovider.InstanceDeleting, true
	}
	return i
}

var providerIDParts = regexp.MustCompile(`^aws:///[^/]+/(i-[0-9a-f]+)$`)

// find returns one of the cluster's instances as it was last known.
func (s *instances) find(providerID string) (instance, bool) {
	parts := providerIDParts.FindStringSubmatch(providerID)
	if parts == nil {
		return instance{}, false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	i, known := s.listed[parts[1]]
	if !known {
		i, known = s.launched[parts[1]]
	}
	return s.overlay(i), known && i.pool != ""
}

// lookUp asks for one instance, whoever's it is.
func (s *instances) lookUp(ctx context.Context, providerID string) (_ instance, exists bool, _ error) {
	parts := providerIDParts.FindStringSubmatch(providerID)
	if parts == nil {
		return instance{}, false, nil
	}
	found, err := s.describe(ctx, paging.Filter("instance-id", parts[1]))
	if err != nil {
		return instance{}, false, err
	}
	i, exists := found[parts[1]]
	if !exists {
		i, exists = s.find(providerID)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.overlay(i), exists, nil
}

func (s *instances) terminate(ctx context.Context, id string) error {
	_, err := s.api.TerminateInstances(ctx, &ec2.TerminateInstancesInput{InstanceIds: []string{id}}, once)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.wrote = s.now()
	if err == nil {
		s.terminated[id] = s.wrote
	}
	return failure.Of("ec2:TerminateInstances", err)
}

// add notes what a fleet has launched, which may be nothing or unknown.
func (s *instances) add(launched []instance) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.wrote = s.now()
	for _, i := range launched {
		if _, known := s.launched[i.id]; !known {
			s.launched[i.id] = i
		}
	}
}

// once turns the SDK's retries off, since the refusal of a repeat would hide that the first attempt was carried out.
func once(o *ec2.Options) { o.Retryer = aws.NopRetryer{} }
