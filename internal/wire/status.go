package wire

import (
	"fmt"
	"strings"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// Domain is the domain of the API's google.rpc.ErrorInfo details.
const Domain = "plimsoll.dev"

// Reason is the reason of a google.rpc.ErrorInfo. Each goes with one gRPC code.
type Reason string

// The reasons that autoscaler.proto lists.
const (
	BelowMinimum         Reason = "BELOW_MINIMUM"
	Conflict             Reason = "CONFLICT"
	Fenced               Reason = "FENCED"
	GroupNotFound        Reason = "GROUP_NOT_FOUND"
	GroupOnHold          Reason = "GROUP_ON_HOLD"
	GroupUnreadable      Reason = "GROUP_UNREADABLE"
	LimitExceeded        Reason = "LIMIT_EXCEEDED"
	Misconfigured        Reason = "MISCONFIGURED"
	NoSnapshot           Reason = "NO_SNAPSHOT"
	NotDrained           Reason = "NOT_DRAINED"
	OutOfCapacity        Reason = "OUT_OF_CAPACITY"
	OutcomeUnknown       Reason = "OUTCOME_UNKNOWN"
	Partial              Reason = "PARTIAL"
	ProviderUnavailable  Reason = "PROVIDER_UNAVAILABLE"
	Quota                Reason = "QUOTA"
	RateLimited          Reason = "RATE_LIMITED"
	Refused              Reason = "REFUSED"
	RevisionMismatch     Reason = "REVISION_MISMATCH"
	ShuttingDown         Reason = "SHUTTING_DOWN"
	SilentStream         Reason = "SILENT_STREAM"
	SizeOutOfBounds      Reason = "SIZE_OUT_OF_BOUNDS"
	SubjectNotFound      Reason = "SUBJECT_NOT_FOUND"
	Throttled            Reason = "THROTTLED"
	WouldRemoveInstances Reason = "WOULD_REMOVE_INSTANCES"
	WrongCluster         Reason = "WRONG_CLUSTER"
	WrongGroup           Reason = "WRONG_GROUP"

	// ClusterUnavailable means that the API server could not be asked who a caller is. No RPC gives it.
	ClusterUnavailable Reason = "CLUSTER_UNAVAILABLE"

	InvalidArgument  Reason = "INVALID_ARGUMENT"
	PermissionDenied Reason = "PERMISSION_DENIED"
	Unauthenticated  Reason = "UNAUTHENTICATED"
)

// Code returns the gRPC code that goes with the reason.
func (r Reason) Code() codes.Code {
	switch r {
	case GroupNotFound, SubjectNotFound:
		return codes.NotFound
	case SizeOutOfBounds:
		return codes.OutOfRange
	case Conflict, Fenced, RevisionMismatch:
		return codes.Aborted
	case BelowMinimum, GroupOnHold, Misconfigured, NoSnapshot, NotDrained, Refused, WouldRemoveInstances, WrongCluster, WrongGroup:
		return codes.FailedPrecondition
	case LimitExceeded, OutOfCapacity, Quota, RateLimited, Throttled:
		return codes.ResourceExhausted
	case ClusterUnavailable, GroupUnreadable, OutcomeUnknown, Partial, ProviderUnavailable, ShuttingDown, SilentStream:
		return codes.Unavailable
	case InvalidArgument:
		return codes.InvalidArgument
	case PermissionDenied:
		return codes.PermissionDenied
	case Unauthenticated:
		return codes.Unauthenticated
	}
	return codes.Unknown
}

// Errorf returns a gRPC error with the reason and its code.
func Errorf(reason Reason, format string, args ...any) error {
	plain := status.New(reason.Code(), validText(fmt.Sprintf(format, args...)))
	detailed, err := plain.WithDetails(&errdetails.ErrorInfo{Domain: Domain, Reason: string(reason)})
	if err != nil {
		return plain.Err()
	}
	return detailed.Err()
}

// ReasonOf returns a gRPC error's reason, or "" if it has none.
func ReasonOf(err error) Reason {
	for _, detail := range status.Convert(err).Details() {
		if info, ok := detail.(*errdetails.ErrorInfo); ok && info.GetDomain() == Domain {
			return Reason(info.GetReason())
		}
	}
	return ""
}

// validText keeps a cloud's stray bytes from making a whole message impossible to marshal.
func validText(text string) string {
	return strings.ToValidUTF8(text, "\uFFFD")
}
