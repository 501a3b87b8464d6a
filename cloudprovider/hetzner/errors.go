package hetzner

import (
	"errors"
	"fmt"
	"strings"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
)

// kinds holds the codes that promise that nothing was changed. Any other leaves a write's outcome unknown.
var kinds = map[hcloud.ErrorCode]error{
	hcloud.ErrorCodeResourceUnavailable:   cloudprovider.ErrOutOfCapacity,
	hcloud.ErrorCodePlacementError:        cloudprovider.ErrOutOfCapacity,
	hcloud.ErrorCodeMaintenance:           cloudprovider.ErrOutOfCapacity,
	hcloud.ErrorCodeNoSubnetAvailable:     cloudprovider.ErrOutOfCapacity,
	hcloud.ErrorCodeResourceLimitExceeded: cloudprovider.ErrQuota,
	hcloud.ErrorCodeRateLimitExceeded:     cloudprovider.ErrThrottled,
	hcloud.ErrorCodeLocked:                cloudprovider.ErrConflict,
	hcloud.ErrorCodeConflict:              cloudprovider.ErrConflict,
	hcloud.ErrorCodeProtected:             cloudprovider.ErrRefused,
	hcloud.ErrorCodeUnauthorized:          cloudprovider.ErrMisconfigured,
	hcloud.ErrorCodeForbidden:             cloudprovider.ErrMisconfigured,
	hcloud.ErrorCodeTokenReadonly:         cloudprovider.ErrMisconfigured,
	hcloud.ErrorCodeResourceLocked:        cloudprovider.ErrMisconfigured,
	hcloud.ErrorCodeInvalidInput:          cloudprovider.ErrMisconfigured,
	hcloud.ErrorCodeInvalidServerType:     cloudprovider.ErrMisconfigured,
	hcloud.ErrorCodeNotFound:              cloudprovider.ErrMisconfigured,
	hcloud.ErrorCodeNetworksOverlap:       cloudprovider.ErrMisconfigured,
	hcloud.ErrorCodePrivateNetOnlyServer:  cloudprovider.ErrMisconfigured,
	hcloud.ErrorUnsupportedError:          cloudprovider.ErrMisconfigured,
	hcloud.ErrorDeprecatedAPIEndpoint:     cloudprovider.ErrMisconfigured,
}

// classify gives an error of the SDK its kind, and says what was being done. Its words stay the same from one
// request to the next, so that a lasting failure is not news each time.
func classify(doing string, err error) error {
	if err == nil {
		return nil
	}
	var code hcloud.ErrorCode
	words := err.Error()
	if refusal, refused := errors.AsType[hcloud.Error](err); refused {
		code, words = refusal.Code, fmt.Sprintf("%s (%s)", refusal.Message, refusal.Code)
		details, _ := refusal.Details.(hcloud.ErrorDetailsInvalidInput)
		for _, field := range details.Fields {
			words += fmt.Sprintf("; %s: %s", field.Name, strings.Join(field.Messages, ", "))
		}
	}
	if failure, failed := errors.AsType[hcloud.ActionError](err); failed {
		code, words = hcloud.ErrorCode(failure.Code), fmt.Sprintf("%s (%s)", failure.Message, failure.Code)
	}
	if code == hcloud.ErrorCodeUnauthorized {
		words += "; check HCLOUD_TOKEN"
	}
	if kind := kinds[code]; kind != nil {
		return fmt.Errorf("%w: %s: %s", kind, doing, words)
	}
	return fmt.Errorf("%s: %s", doing, words)
}

func misconfigured(format string, args ...any) error {
	return fmt.Errorf("%w: %s", cloudprovider.ErrMisconfigured, fmt.Sprintf(format, args...))
}

// final tells whether asking again soon would get the same answer.
func final(err error) bool {
	return errors.Is(err, cloudprovider.ErrOutOfCapacity) || errors.Is(err, cloudprovider.ErrQuota) || errors.Is(err, cloudprovider.ErrMisconfigured)
}
