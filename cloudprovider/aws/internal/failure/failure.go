// Package failure turns AWS's errors into the provider contract's, as one line that holds no secret.
package failure

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/smithy-go"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
)

// ErrDenied is the ErrMisconfigured of a missing permission.
var ErrDenied = fmt.Errorf("%w: permission denied", cloudprovider.ErrMisconfigured)

// badCredentials are the codes whose messages can quote the request's headers, a session token among them.
var badCredentials = []string{
	"AuthFailure", "ExpiredToken", "ExpiredTokenException", "IncompleteSignature", "IncompleteSignatureException", "InvalidClientTokenId",
	"InvalidSignatureException", "MissingAuthenticationToken", "RequestExpired", "SignatureDoesNotMatch", "UnrecognizedClientException",
}

// kinds holds the codes that promise that nothing was changed. Any other leaves a write's outcome unknown.
var kinds = map[string]error{
	"AccessDenied":              ErrDenied,
	"AccessDeniedException":     ErrDenied,
	"UnauthorizedOperation":     ErrDenied,
	"ScalingActivityInProgress": cloudprovider.ErrConflict,
	"ResourceContention":        cloudprovider.ErrConflict,
	"ResourceInUse":             cloudprovider.ErrConflict,
	"ValidationError":           cloudprovider.ErrRefused,
	"LimitExceeded":             cloudprovider.ErrQuota,
	"OptInRequired":             cloudprovider.ErrMisconfigured,
	"ResourceNotFoundException": cloudprovider.ErrMisconfigured,

	"InsufficientInstanceCapacity":      cloudprovider.ErrOutOfCapacity,
	"InsufficientCapacity":              cloudprovider.ErrOutOfCapacity,
	"InsufficientFreeAddressesInSubnet": cloudprovider.ErrOutOfCapacity,
	"InsufficientVolumeCapacity":        cloudprovider.ErrOutOfCapacity,
	"ReservationCapacityExceeded":       cloudprovider.ErrOutOfCapacity,
	"SpotMaxPriceTooLow":                cloudprovider.ErrOutOfCapacity,
	"UnfulfillableCapacity":             cloudprovider.ErrOutOfCapacity,
	"Unsupported":                       cloudprovider.ErrOutOfCapacity,
	"InstanceLimitExceeded":             cloudprovider.ErrQuota,
	"MaxFleetCountExceeded":             cloudprovider.ErrQuota,
	"MaxSpotInstanceCountExceeded":      cloudprovider.ErrQuota,
	"VcpuLimitExceeded":                 cloudprovider.ErrQuota,
	"VolumeLimitExceeded":               cloudprovider.ErrQuota,
	"Blocked":                           cloudprovider.ErrMisconfigured,
	"MissingParameter":                  cloudprovider.ErrMisconfigured,
	"PendingVerification":               cloudprovider.ErrMisconfigured,
	"UnsupportedOperation":              cloudprovider.ErrMisconfigured,
	// An instance that was launched a moment ago may not be known yet.
	"InvalidInstanceID.NotFound": cloudprovider.ErrConflict,
	"IncorrectInstanceState":     cloudprovider.ErrConflict,
	"InvalidNextToken":           cloudprovider.ErrConflict,
	"InvalidPaginationToken":     cloudprovider.ErrConflict,
	"OperationNotPermitted":      cloudprovider.ErrRefused,

	"QueueDoesNotExist":                       cloudprovider.ErrMisconfigured,
	"AWS.SimpleQueueService.NonExistentQueue": cloudprovider.ErrMisconfigured,
}

// Of classifies the error of a call, which it names as IAM does, such as "ec2:DescribeInstanceTypes".
func Of(action string, err error) error {
	if err == nil {
		return nil
	}
	if missing, isMissing := errors.AsType[credentialsError](err); isMissing {
		return Misconfigured("there are no credentials: %s", firstLine(words(missing.error)))
	}
	if lookup, failed := errors.AsType[*net.DNSError](err); failed && lookup.IsNotFound {
		return Misconfigured("%s: there is no host %s; check AWS_REGION", action, lookup.Name)
	}
	if kind := kindOf(Code(err)); kind != nil {
		return fmt.Errorf("%w: %s: %s", kind, action, words(err))
	}
	return fmt.Errorf("%s: %s", action, words(err))
}

func kindOf(code string) error {
	if _, throttled := retry.DefaultThrottleErrorCodes[code]; throttled {
		return cloudprovider.ErrThrottled
	}
	if kind, known := kinds[code]; known {
		return kind
	}
	// EC2 has a code that starts with Invalid for each kind of parameter and resource.
	if slices.Contains(badCredentials, code) || strings.HasPrefix(code, "Invalid") || strings.HasPrefix(code, "AuthFailure.") {
		return cloudprovider.ErrMisconfigured
	}
	return nil
}

// Code returns AWS's code for the error of a call, if it has one.
func Code(err error) string {
	if refusal, refused := errors.AsType[smithy.APIError](err); refused {
		return refusal.ErrorCode()
	}
	return ""
}

// OfFleet classifies an error that EC2 gives inside a reply. It is certain that the instance was not launched.
func OfFleet(code, message string) error {
	return fmt.Errorf("%w: %s", cmp.Or(kindOf(code), cloudprovider.ErrOutOfCapacity), words(&smithy.GenericAPIError{Code: code, Message: message}))
}

// OfDryRun returns nil if EC2 would have carried the call out.
func OfDryRun(action string, err error) error {
	if Code(err) == "DryRunOperation" {
		return nil
	}
	return Of(action, err)
}

// words leaves out what differs from one request to the next, so that a lasting failure is not news each time.
func words(err error) string {
	refusal, refused := errors.AsType[smithy.APIError](err)
	switch {
	case !refused:
		return firstLine(err.Error())
	case slices.Contains(badCredentials, refusal.ErrorCode()):
		return refusal.ErrorCode() + ": AWS does not accept the credentials; check them, the region and the clock"
	}
	message, _, _ := strings.Cut(refusal.ErrorMessage(), " Encoded authorization failure message")
	return refusal.ErrorCode() + ": " + firstLine(message)
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return line
}

// OfLaunch classifies why an instance was not launched. Auto Scaling gives only free text, in which EC2's code may or may not appear.
func OfLaunch(message string) error {
	has := func(phrases ...string) bool {
		return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(strings.ToLower(message), phrase) })
	}
	kind := cloudprovider.ErrMisconfigured
	switch {
	case has("requestlimitexceeded", "request limit exceeded"):
		kind = cloudprovider.ErrThrottled
	case has("limitexceeded", "countexceeded", "count exceeded", "vcpu limit", "instance limit", "quota", "are already running"):
		kind = cloudprovider.ErrQuota
	case has("insufficient", "capacity", "spotmaxpricetoolow", "spot request price", "not enough free addresses",
		"not supported in your requested availability zone"):
		kind = cloudprovider.ErrOutOfCapacity
	case has("server.internalerror", "serviceunavailable", "became unhealthy"):
		// These need no person, and another group may do better.
		kind = cloudprovider.ErrOutOfCapacity
	}
	return fmt.Errorf("%w: %s", kind, firstLine(message))
}

func Misconfigured(format string, args ...any) error {
	return fmt.Errorf("%w: %s", cloudprovider.ErrMisconfigured, fmt.Sprintf(format, args...))
}

// Unwritten is the error of a write that was not sent because something before it failed.
func Unwritten(err error) error {
	for _, kind := range []error{cloudprovider.ErrMisconfigured, cloudprovider.ErrThrottled, cloudprovider.ErrNotFound, cloudprovider.ErrConflict} {
		if errors.Is(err, kind) {
			return err
		}
	}
	return fmt.Errorf("%w: nothing was written: %s", cloudprovider.ErrConflict, err.Error())
}

type credentialsError struct{ error }

// Marking returns credentials whose failure Of can tell from that of a call, which might have been carried out.
func Marking(source aws.CredentialsProvider) aws.CredentialsProvider {
	return aws.CredentialsProviderFunc(func(ctx context.Context) (aws.Credentials, error) {
		credentials, err := source.Retrieve(ctx)
		if err != nil && ctx.Err() == nil {
			err = credentialsError{err}
		}
		return credentials, err
	})
}
