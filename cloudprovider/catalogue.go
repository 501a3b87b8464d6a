package cloudprovider

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"time"
)

// Launcher is a Provider some of whose groups have a Catalogue. Such a group grows by Launch and never by Resize.
type Launcher interface {
	// Launch adds machines to a group and raises its target by as many. It follows Resize's rules, and a request whose ID
	// has been carried out is a success that changes nothing. If only some machines can be had, it keeps those and returns ErrPartial.
	// Offerings that could not be had show in the Shortages of the next read.
	Launch(ctx context.Context, request LaunchRequest) error
}

// LaunchRequest says what to add to a group.
type LaunchRequest struct {
	Group string
	// ID is the same each time that this request is sent, also after a restart, and is never used for another.
	// It has at most 36 lower-case letters, digits and hyphens.
	ID string
	// From and To are the target before and after. The counts of Launches add up to their difference.
	From, To int
	Launches []Launch
}

// Launch is a number of machines of one kind.
type Launch struct {
	Count int
	// Offerings holds the IDs of offerings that would all do, the best first. Skip any that the catalogue has dropped.
	Offerings []string
}

// Catalogue lists the kinds of node that a group can launch.
type Catalogue struct {
	// Version changes whenever the offerings do, so that a caller who has them need not be sent them again.
	// It must not come back for other offerings after a restart. If it is empty they are sent and compared every time.
	Version string
	// Offerings is shared with callers, as is all that it points to. Make new ones to change it.
	Offerings []Offering
}

// NewCatalogue returns a catalogue whose version is a hash of the offerings, in their order. Keep it until they change.
func NewCatalogue(offerings []Offering) *Catalogue {
	hash := sha256.New()
	encoder := json.NewEncoder(hash)
	for _, offering := range offerings {
		// Only a price that is no number fails, and the server leaves that offering out.
		if err := encoder.Encode(offering); err != nil {
			fmt.Fprintln(hash, offering.ID, err)
		}
	}
	return &Catalogue{Version: hex.EncodeToString(hash.Sum(nil)[:12]), Offerings: offerings}
}

// Offering is one kind of node that can be bought, such as an instance type in a zone, on demand or as spot.
type Offering struct {
	// ID is stable, and unique in its group.
	ID string
	// HourlyPrice is the price of one node. Nil means unknown, and zero means free.
	HourlyPrice *float64
	// Template is laid over the group's: labels, allocatable and attach limits by key, and the lists after the group's own.
	Template *NodeTemplate
	// Reserved, if set, marks capacity that is paid for already and is used first. It is the most instances of this offering that
	// the group can have, those that it has included.
	Reserved *int
}

// Shortage says that a group, or part of its catalogue, cannot be had for now.
type Shortage struct {
	// Err wraps the kind of failure, such as ErrOutOfCapacity or ErrQuota.
	Err error
	// Offerings and Labels give the scope: the offerings with those IDs, and those that have all of the labels, such as one zone's
	// or all spot. With neither, it is the whole group.
	Offerings []string
	Labels    map[string]string
	// Time is when the cloud last said so.
	Time time.Time
	// Retry is when to try again. Zero leaves that to the server.
	Retry time.Time
}

// The labels by which Plimsoll knows an offering, beside Kubernetes' own for its instance type, zone, OS and architecture.
// They are Karpenter's, so that pods which select by them need no change.
const (
	// CapacityTypeLabel is one of the values below.
	CapacityTypeLabel = "karpenter.sh/capacity-type"
	OnDemand          = "on-demand"
	Spot              = "spot"
	Reserved          = "reserved"
)
