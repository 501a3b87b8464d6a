package groups

import (
	"cmp"
	"errors"
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	"github.com/plimsoll-autoscaler/plimsoll/internal/excerpt"
	"github.com/plimsoll-autoscaler/plimsoll/internal/provider/groupcheck"
	"github.com/plimsoll-autoscaler/plimsoll/internal/wire"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// Limits on a provider's reply.
const (
	mostGroups       = 10_000
	longestMessage   = 1024
	unusableIDPrefix = "(unusable ID) "
)

// listing is one group of a read: either a message that is the writer's own, or an error.
type listing struct {
	id    string
	group *plimsollv1.NodeGroup
	// catalogue is nil if the group has none.
	catalogue *catalogue
	err       error
}

// list is one read of a provider.
type list struct {
	groups []listing
	// owners holds each instance's group, by the name that its Node knows.
	owners map[string]string
}

// screen turns whatever makes no sense in a reply into an error on the groups concerned.
func screen(reply []cloudprovider.NodeGroup, provider string, known map[string]*catalogue) (list, error) {
	if len(reply) > mostGroups {
		return list{}, fmt.Errorf("the provider lists %d groups, and the limit is %d", len(reply), mostGroups)
	}
	listed := make([]listing, 0, len(reply))
	positions := make(map[string]int, len(reply))
	room := groupcheck.MostInstances
	for _, group := range reply {
		l := screenGroup(group, provider, room, known[group.ID])
		if at, repeated := positions[l.id]; repeated {
			listed[at].err = nonsense(errors.New("the group is listed twice"))
			continue
		}
		room -= len(l.group.GetInstances())
		positions[l.id] = len(listed)
		listed = append(listed, l)
	}
	return list{groups: listed, owners: screenInstanceNames(listed, positions)}, nil
}

func screenGroup(group cloudprovider.NodeGroup, provider string, room int, known *catalogue) listing {
	switch err := groupcheck.ID(group.ID); {
	case err != nil:
		return listing{id: fmt.Sprintf("%s%s%.40q", unusableIDPrefix, provider, group.ID), err: nonsense(fmt.Errorf("id: %w", err))}
	case group.Err != nil:
		return listing{id: group.ID, err: group.Err}
	case len(group.Instances) > room:
		return listing{id: group.ID, err: nonsense(fmt.Errorf("its %d instances take the total past the limit of %d", len(group.Instances), groupcheck.MostInstances))}
	}
	l := listing{id: group.ID}
	if group.Catalogue != nil {
		if l.catalogue, l.err = screenCatalogue(group.Catalogue, known); l.err != nil {
			return listing{id: group.ID, err: nonsense(l.err)}
		}
	}
	group.Catalogue = nil
	if l.group = wire.EncodeGroup(group); l.catalogue != nil {
		l.catalogue.addTo(l.group)
	}
	if err := groupcheck.Group(l.group); err != nil {
		return listing{id: group.ID, catalogue: l.catalogue, err: nonsense(err)}
	}
	own(l.group)
	return l
}

// own copies what the provider may go on to change, and cuts its words short.
func own(encoded *plimsollv1.NodeGroup) {
	encoded.Template = proto.CloneOf(encoded.GetTemplate())
	if encoded.HourlyPrice != nil {
		encoded.HourlyPrice = new(encoded.GetHourlyPrice())
	}
	for i, shortage := range encoded.GetShortages() {
		encoded.Shortages[i] = proto.CloneOf(shortage)
		encoded.Shortages[i].Failure.Message = shorten(shortage.GetFailure().GetMessage())
	}
	if encoded.GetHold() != nil {
		encoded.Hold.Message = shorten(encoded.GetHold().GetMessage())
	}
	for _, instance := range encoded.GetInstances() {
		if instance.GetFailure() != nil {
			instance.Failure.Message = shorten(instance.GetFailure().GetMessage())
		}
		if instance.GetNotice() != nil {
			instance.Notice.Message = shorten(instance.GetNotice().GetMessage())
		}
		instance.Drift = shorten(instance.GetDrift())
	}
}

// screenInstanceNames refuses names that could stand for two machines. An ID need be unique only
// in its group, unless it is also the name by which a Node knows its instance.
func screenInstanceNames(listed []listing, positions map[string]int) (owners map[string]string) {
	owners = map[string]string{}
	for i := range listed {
		l := &listed[i]
		for _, instance := range l.group.GetInstances() {
			name := providerID(instance)
			if other, taken := owners[name]; taken {
				l.err = listedInBoth(name, other, l.id)
				listed[positions[other]].err = l.err
			}
			owners[name] = l.id
		}
	}
	return owners
}

// providerID returns the name by which a Node knows its instance.
func providerID(instance *plimsollv1.Instance) string {
	return cmp.Or(instance.GetProviderId(), instance.GetId())
}

func listedInBoth(instance, group, other string) error {
	return nonsense(fmt.Errorf("instance %q is listed in both %q and %q", instance, min(group, other), max(group, other)))
}

func nonsense(err error) error { return fmt.Errorf("the provider's reply makes no sense: %w", err) }

func shorten(message string) string { return excerpt.Of(message, longestMessage) }
