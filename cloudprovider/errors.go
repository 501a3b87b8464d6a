package cloudprovider

import (
	"errors"
	"fmt"
	"slices"
)

// The kinds of failure. Wrap one to add the cloud's own words:
//
//	fmt.Errorf("%w: no m5.large left in eu-west-1a", cloudprovider.ErrOutOfCapacity)
//
// All but the last two promise that the write changed nothing.
var (
	// ErrOutOfCapacity means that the cloud has no such machines now. Demand moves to another group.
	ErrOutOfCapacity = errors.New("out of capacity")
	// ErrQuota means that the account may have no more. Demand moves to another group.
	ErrQuota = errors.New("quota exceeded")
	// ErrThrottled asks the server to call less often.
	ErrThrottled = errors.New("throttled")
	// ErrConflict means that the group is not as the caller last read it.
	ErrConflict = errors.New("conflict")
	// ErrNotFound means that there is no such group.
	ErrNotFound = errors.New("not found")
	// ErrRefused means that the write breaks the group's rules: its bounds, its membership or a hold.
	ErrRefused = errors.New("refused")
	// ErrMisconfigured means that a person has to fix credentials or settings.
	ErrMisconfigured = errors.New("misconfigured")
	// ErrOutcomeUnknown means that the write may have taken effect. The server reads before it writes again.
	ErrOutcomeUnknown = errors.New("outcome unknown")
	// ErrPartial is an ErrOutcomeUnknown for a Resize or a Launch that is over: the group grew by less than was asked,
	// and a read shows by how much. The rest of the demand moves elsewhere at once.
	ErrPartial = fmt.Errorf("%w: only part of the order was carried out", ErrOutcomeUnknown)
)

// LeavesOutcomeUnknown tells whether a write may have taken effect although it failed. An error of no known kind does.
func LeavesOutcomeUnknown(err error) bool {
	is := func(kind error) bool { return errors.Is(err, kind) }
	unchanged := []error{ErrOutOfCapacity, ErrQuota, ErrThrottled, ErrConflict, ErrNotFound, ErrRefused, ErrMisconfigured}
	return err != nil && (is(ErrOutcomeUnknown) || !slices.ContainsFunc(unchanged, is))
}

// Unwritten returns the error for a write that was not sent because the read before it failed.
func Unwritten(readErr error) error {
	if errors.Is(readErr, ErrMisconfigured) || errors.Is(readErr, ErrThrottled) {
		return readErr
	}
	return fmt.Errorf("%w: the group could not be read, so nothing was written: %s", ErrConflict, readErr.Error())
}
