package cloudprovider

import (
	"fmt"
	"slices"
)

// CheckResize applies Resize's rules to a freshly read group, and tells whether there is anything to write:
//
//	if needed, err := group.CheckResize(from, to); !needed {
//		return err
//	}
func (g NodeGroup) CheckResize(from, to int) (needed bool, err error) {
	if needed, err = g.checkTarget(from, to); needed && to > from && g.Catalogue != nil {
		return false, fmt.Errorf("%w: group %q has a catalogue, so it grows only by launches that name offerings", ErrRefused, g.ID)
	}
	return needed, err
}

// CheckLaunch applies Launch's rules to a freshly read group, and tells whether there is anything to launch.
// It knows nothing of earlier requests, so look the request's ID up first.
func (g NodeGroup) CheckLaunch(request LaunchRequest) (needed bool, err error) {
	if needed, err := g.checkTarget(request.From, request.To); !needed {
		return false, err
	}
	if g.Catalogue == nil {
		return false, fmt.Errorf("%w: group %q has no catalogue to launch from", ErrRefused, g.ID)
	}
	total := 0
	for _, launch := range request.Launches {
		if launch.Count <= 0 {
			return false, fmt.Errorf("%w: a launch has a count of %d", ErrRefused, launch.Count)
		}
		if !slices.ContainsFunc(g.Catalogue.Offerings, func(o Offering) bool { return slices.Contains(launch.Offerings, o.ID) }) {
			return false, fmt.Errorf("%w: group %q has none of the offerings %q", ErrRefused, g.ID, launch.Offerings)
		}
		total += launch.Count
	}
	if total != request.To-request.From {
		return false, fmt.Errorf("%w: the launches add up to %d, and the target is to go from %d to %d", ErrRefused, total, request.From, request.To)
	}
	return true, nil
}

func (g NodeGroup) checkTarget(from, to int) (needed bool, err error) {
	switch {
	case g.TargetSize == to:
		return false, nil
	case g.TargetSize != from:
		return false, fmt.Errorf("%w: the target of group %q is %d, not %d", ErrConflict, g.ID, g.TargetSize, from)
	// Cancelling part of an order is fine above the maximum, which may have been lowered since.
	case to < g.MinSize || to > max(g.MaxSize, from):
		return false, fmt.Errorf("%w: size %d is outside the bounds of group %q, %d to %d", ErrRefused, to, g.ID, g.MinSize, g.MaxSize)
	case g.Hold != nil && (to < from || !g.Hold.AllowsGrowth):
		return false, g.holdError()
	case to < from && to < g.liveInstances():
		return false, fmt.Errorf("%w: group %q has %d instances, so a target of %d would remove some", ErrRefused, g.ID, g.liveInstances(), to)
	}
	return true, nil
}

// CheckDelete applies Delete's rules to a freshly read group, and tells whether there is anything to write.
// It takes an instance that the group lacks for gone, so refuse other groups' instances first.
func (g NodeGroup) CheckDelete(instance string) (needed bool, err error) {
	i := slices.IndexFunc(g.Instances, func(i Instance) bool { return i.ID == instance })
	switch {
	case i < 0 || g.Instances[i].State == InstanceDeleting:
		return false, nil
	case g.Hold != nil:
		return false, g.holdError()
	case g.TargetSize <= 0 || g.TargetSize <= g.MinSize && g.Instances[i].Failure == nil && g.Instances[i].State != InstanceCreating:
		return false, fmt.Errorf("%w: group %q is at its minimum of %d", ErrRefused, g.ID, g.MinSize)
	}
	return true, nil
}

func (g NodeGroup) holdError() error {
	return fmt.Errorf("%w: group %q is on hold: %s", ErrRefused, g.ID, g.Hold.Message)
}

func (g NodeGroup) liveInstances() (count int) {
	for _, instance := range g.Instances {
		if instance.State != InstanceDeleting {
			count++
		}
	}
	return count
}
