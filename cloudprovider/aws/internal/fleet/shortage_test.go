package fleet

import (
	"errors"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
)

func TestAnOldFailedInstanceHidesNoNewShortageOfThePool(t *testing.T) {
	now, large := time.Now(), offering{"m5.large", "eu-west-1a", cloudprovider.OnDemand}
	old := instance{
		offering: large, state: cloudprovider.InstanceDeleting, created: now.Add(-time.Hour / 2), reason: types.StateReason{Code: new("Client.VolumeLimitExceeded")},
	}
	p, v := &pool{shortages: map[string]cloudprovider.Shortage{}}, &view{members: []instance{old}}
	p.note(v, refusal{code: "VolumeLimitExceeded", err: cloudprovider.ErrQuota, offerings: []offering{large}}, now)
	if got := p.currentShortages(v, now); len(got) != 1 || !errors.Is(got[0].Err, cloudprovider.ErrQuota) || !got[0].Time.Equal(now) {
		t.Errorf("the shortages are %+v, want the fleet's", got)
	}
}
