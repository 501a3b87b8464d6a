package wire

import (
	"cmp"
	"crypto/rand"
	"errors"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// HasCatalogue reports whether a group grows by launches.
func HasCatalogue(group *plimsollv1.NodeGroup) bool {
	return group.GetCatalogueVersion() != "" || len(group.GetOfferings()) > 0
}

// WithoutOfferings returns a copy of a group that shares every other field with it.
func WithoutOfferings(group *plimsollv1.NodeGroup) *plimsollv1.NodeGroup {
	if group == nil {
		return nil
	}
	bare := &plimsollv1.NodeGroup{}
	group.ProtoReflect().Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		bare.ProtoReflect().Set(field, value)
		return true
	})
	bare.Offerings = nil
	return bare
}

// NewRequestID returns a request ID for launches whose caller gave none.
func NewRequestID() string { return strings.ToLower(rand.Text()) }

// CountLaunched returns the number of machines in some launches.
func CountLaunched(launches []*plimsollv1.Launch) (count int) {
	for _, launch := range launches {
		count += int(launch.GetCount())
	}
	return count
}

// EncodeLaunches returns the messages of some launches.
func EncodeLaunches(launches []cloudprovider.Launch) []*plimsollv1.Launch {
	return convertAll(launches, func(l cloudprovider.Launch) *plimsollv1.Launch {
		return &plimsollv1.Launch{Count: Int32(l.Count), OfferingIds: l.Offerings}
	})
}

// DecodeLaunches is the inverse of EncodeLaunches.
func DecodeLaunches(launches []*plimsollv1.Launch) []cloudprovider.Launch {
	return convertAll(launches, func(l *plimsollv1.Launch) cloudprovider.Launch {
		return cloudprovider.Launch{Count: int(l.GetCount()), Offerings: l.GetOfferingIds()}
	})
}

func encodeOffering(offering cloudprovider.Offering) *plimsollv1.Offering {
	encoded := &plimsollv1.Offering{Id: offering.ID, HourlyPrice: offering.HourlyPrice, Template: encodeTemplate(offering.Template)}
	if offering.Reserved != nil {
		encoded.Reserved = new(Int32(*offering.Reserved))
	}
	return encoded
}

func decodeOffering(offering *plimsollv1.Offering) cloudprovider.Offering {
	decoded := cloudprovider.Offering{ID: offering.GetId(), HourlyPrice: offering.HourlyPrice, Template: decodeTemplate(offering.GetTemplate())}
	if offering.Reserved != nil {
		decoded.Reserved = new(int(offering.GetReserved()))
	}
	return decoded
}

// errUnexplained stands for the failure of a shortage that names none.
var errUnexplained = errors.New("not available")

func encodeShortage(shortage cloudprovider.Shortage) *plimsollv1.Shortage {
	failure := EncodeFailure(cmp.Or(shortage.Err, errUnexplained))
	failure.Time = encodeTime(shortage.Time)
	return &plimsollv1.Shortage{Failure: failure, OfferingIds: shortage.Offerings, Labels: shortage.Labels, RetryTime: encodeTime(shortage.Retry)}
}

func decodeShortage(shortage *plimsollv1.Shortage) cloudprovider.Shortage {
	return cloudprovider.Shortage{
		Err: DecodeFailure(shortage.GetFailure()), Offerings: shortage.GetOfferingIds(), Labels: shortage.GetLabels(),
		Time: decodeTime(shortage.GetFailure().GetTime()), Retry: decodeTime(shortage.GetRetryTime()),
	}
}
