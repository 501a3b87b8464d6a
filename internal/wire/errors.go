package wire

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// errorKind is one kind of a provider's error, in its three forms.
type errorKind struct {
	err    error
	kind   plimsollv1.FailureKind
	reason Reason
}

// An unknown outcome comes first: an error that also wraps another kind promises nothing.
var kinds = []errorKind{
	{cloudprovider.ErrOutcomeUnknown, plimsollv1.FailureKind_FAILURE_KIND_OUTCOME_UNKNOWN, OutcomeUnknown},
	{cloudprovider.ErrOutOfCapacity, plimsollv1.FailureKind_FAILURE_KIND_OUT_OF_CAPACITY, OutOfCapacity},
	{cloudprovider.ErrQuota, plimsollv1.FailureKind_FAILURE_KIND_QUOTA, Quota},
	{cloudprovider.ErrThrottled, plimsollv1.FailureKind_FAILURE_KIND_THROTTLED, Throttled},
	{cloudprovider.ErrConflict, plimsollv1.FailureKind_FAILURE_KIND_CONFLICT, Conflict},
	{cloudprovider.ErrNotFound, plimsollv1.FailureKind_FAILURE_KIND_NOT_FOUND, GroupNotFound},
	{cloudprovider.ErrMisconfigured, plimsollv1.FailureKind_FAILURE_KIND_MISCONFIGURED, Misconfigured},
	{cloudprovider.ErrRefused, plimsollv1.FailureKind_FAILURE_KIND_REFUSED, Refused},
}

// EncodeFailure returns the message for a provider's error, or nil for none.
func EncodeFailure(err error) *plimsollv1.Failure {
	if err == nil {
		return nil
	}
	return &plimsollv1.Failure{Kind: kindOf(err).kind, Message: validText(err.Error())}
}

// DecodeFailure is the inverse of EncodeFailure.
func DecodeFailure(failure *plimsollv1.Failure) error {
	if failure == nil {
		return nil
	}
	for _, k := range kinds {
		if k.kind == failure.GetKind() {
			return wrap(k.err, failure.GetMessage())
		}
	}
	return errors.New(cmp.Or(failure.GetMessage(), "the provider gave no details"))
}

// EncodeError returns the gRPC error for a provider's failed write. An error of no known kind leaves the outcome unknown.
func EncodeError(err error) error {
	if err == nil {
		return nil
	}
	if errors.Is(err, cloudprovider.ErrPartial) {
		return Errorf(Partial, "%v", err)
	}
	return Errorf(cmp.Or(kindOf(err).reason, OutcomeUnknown), "%v", err)
}

// kindOf returns the zero kind for an error that has none.
func kindOf(err error) errorKind {
	for _, k := range kinds {
		if errors.Is(err, k.err) {
			return k
		}
	}
	return errorKind{}
}

// DecodeError returns the provider's error for a gRPC error. The reason decides, or else the code.
func DecodeError(err error) error {
	if err == nil {
		return nil
	}
	reason, state := ReasonOf(err), status.Convert(err)
	for _, k := range kinds {
		if k.reason == reason {
			return wrap(k.err, state.Message())
		}
	}
	switch reason {
	case RateLimited:
		return wrap(cloudprovider.ErrThrottled, state.Message())
	case Partial:
		return wrap(cloudprovider.ErrPartial, state.Message())
	}
	return wrap(kindOfCode(state), state.Message())
}

// DecodeReadError is DecodeError for a call that changes nothing, to which few kinds apply.
func DecodeReadError(err error) error {
	decoded, message := DecodeError(err), status.Convert(err).Message()
	switch {
	case err == nil, errors.Is(decoded, cloudprovider.ErrMisconfigured), errors.Is(decoded, cloudprovider.ErrThrottled):
		return decoded
	case errors.Is(decoded, cloudprovider.ErrQuota):
		return wrap(cloudprovider.ErrThrottled, message)
	}
	return errors.New(cmp.Or(message, status.Code(err).String()))
}

func kindOfCode(state *status.Status) error {
	switch state.Code() {
	case codes.NotFound:
		return cloudprovider.ErrNotFound
	case codes.Aborted:
		return cloudprovider.ErrConflict
	case codes.InvalidArgument, codes.OutOfRange, codes.FailedPrecondition:
		return cloudprovider.ErrRefused
	case codes.Unauthenticated, codes.PermissionDenied, codes.Unimplemented:
		return cloudprovider.ErrMisconfigured
	case codes.ResourceExhausted:
		// gRPC itself uses this code for a reply that is too large, which comes after the write.
		if !strings.HasPrefix(state.Message(), "grpc: ") {
			return cloudprovider.ErrQuota
		}
	}
	return cloudprovider.ErrOutcomeUnknown
}

// wrap does not repeat the kind's name when the message has been through here before.
func wrap(kind error, message string) error {
	if message == "" || message == kind.Error() {
		return kind
	}
	return fmt.Errorf("%w: %s", kind, strings.TrimPrefix(message, kind.Error()+": "))
}
