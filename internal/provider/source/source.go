// Package source holds the providers of one backend, each with its name and what is known of its pace.
package source

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
)

// callsInOne is how many slow calls to its server one method of a provider has time for: a write has reads on either side.
const callsInOne = 4

// Source is a provider whose group IDs are name/group, if it has a name.
type Source struct {
	Name     string
	Provider cloudprovider.Provider
	// ReadLag is how long the provider's reads may take to show a change. Zero stands for the default.
	ReadLag time.Duration
}

// Lag returns ReadLag or its default.
func (s Source) Lag() time.Duration { return cmp.Or(s.ReadLag, cloudprovider.DefaultReadLag) }

// Limit returns how long one of the provider's methods may take.
func (s Source) Limit() time.Duration {
	timeout := cloudprovider.DefaultTimeout
	if slow, says := s.Provider.(cloudprovider.Timed); says {
		timeout = max(timeout, slow.Timeout())
	}
	return callsInOne * timeout
}

func (s Source) prefix() string {
	if s.Name == "" {
		return ""
	}
	return s.Name + "/"
}

// Owns reports whether a group ID could be this source's.
func (s Source) Owns(group string) bool { return strings.HasPrefix(group, s.prefix()) }

// AllGroups is the ID that stands for the groups of a named source until it has listed them.
func (s Source) AllGroups() string { return s.prefix() + "*" }

// NodeGroups implements cloudprovider.Provider.
func (s Source) NodeGroups(ctx context.Context) ([]cloudprovider.NodeGroup, error) {
	groups, err := s.Provider.NodeGroups(ctx)
	if err != nil && s.Name != "" {
		err = fmt.Errorf("provider %q: %w", s.Name, err)
	}
	if err != nil {
		return nil, err
	}
	_, launches := s.Provider.(cloudprovider.Launcher)
	groups = slices.Clone(groups)
	for i := range groups {
		if groups[i].Catalogue != nil && groups[i].Err == nil && !launches {
			groups[i] = cloudprovider.NodeGroup{ID: groups[i].ID, Err: s.noLauncher()}
		}
		// A missing ID stays missing, so that the server reports it.
		if groups[i].ID != "" {
			groups[i].ID = s.prefix() + groups[i].ID
		}
	}
	return groups, nil
}

// Resize implements cloudprovider.Provider.
func (s Source) Resize(ctx context.Context, group string, from, to int) error {
	return s.Provider.Resize(ctx, strings.TrimPrefix(group, s.prefix()), from, to)
}

// Launch implements cloudprovider.Launcher.
func (s Source) Launch(ctx context.Context, request cloudprovider.LaunchRequest) error {
	launcher, launches := s.Provider.(cloudprovider.Launcher)
	if !launches {
		return s.noLauncher()
	}
	request.Group = strings.TrimPrefix(request.Group, s.prefix())
	return launcher.Launch(ctx, request)
}

func (s Source) noLauncher() error {
	return fmt.Errorf("%w: a group with a catalogue needs a cloudprovider.Launcher, and %T has no Launch method; a wrapper must pass it on",
		cloudprovider.ErrMisconfigured, s.Provider)
}

// Delete implements cloudprovider.Provider.
func (s Source) Delete(ctx context.Context, group, instance string) error {
	return s.Provider.Delete(ctx, strings.TrimPrefix(group, s.prefix()), instance)
}

// Set is one source, or several with names. As a provider it serves callers that read once.
// A backend takes it apart, and reads each source at its own pace.
type Set []Source

// Of returns the sources that a provider consists of.
func Of(provider cloudprovider.Provider) Set {
	if set, is := provider.(Set); is {
		return set
	}
	return Set{{Provider: provider}}
}

// NodeGroups implements cloudprovider.Provider. A named source that fails is listed as one group with the error.
func (set Set) NodeGroups(ctx context.Context) ([]cloudprovider.NodeGroup, error) {
	if len(set) == 1 && set[0].Name == "" {
		return set[0].NodeGroups(ctx)
	}
	lists := make([][]cloudprovider.NodeGroup, len(set))
	var reads sync.WaitGroup
	for i, s := range set {
		reads.Go(func() {
			var err error
			if lists[i], err = s.NodeGroups(ctx); err != nil {
				lists[i] = []cloudprovider.NodeGroup{{ID: s.AllGroups(), Err: err}}
			}
		})
	}
	reads.Wait()
	return slices.Concat(lists...), nil
}

// Resize implements cloudprovider.Provider.
func (set Set) Resize(ctx context.Context, group string, from, to int) error {
	s, err := set.owner(group)
	if err != nil {
		return err
	}
	return s.Resize(ctx, group, from, to)
}

// Launch implements cloudprovider.Launcher.
func (set Set) Launch(ctx context.Context, request cloudprovider.LaunchRequest) error {
	s, err := set.owner(request.Group)
	if err != nil {
		return err
	}
	return s.Launch(ctx, request)
}

// Delete implements cloudprovider.Provider.
func (set Set) Delete(ctx context.Context, group, instance string) error {
	s, err := set.owner(group)
	if err != nil {
		return err
	}
	return s.Delete(ctx, group, instance)
}

func (set Set) owner(group string) (Source, error) {
	if at := slices.IndexFunc(set, func(s Source) bool { return s.Owns(group) }); at >= 0 {
		return set[at], nil
	}
	return Source{}, fmt.Errorf("%w: group %q does not start with a provider's name", cloudprovider.ErrNotFound, group)
}
