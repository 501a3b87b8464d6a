package answer

import (
	"strings"
	"testing"

	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/capacity"
	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

func TestRequestOnlyGoesForwards(t *testing.T) {
	type state = plimsollv1.CapacityState
	for want, states := range map[string][]state{
		"":                                    {plimsollv1.CapacityState(99), expired},
		"Accepted !Provisioned":               {coming, unmet},
		"Accepted Provisioned":                {coming, met, unmet, failed},
		"Accepted Provisioned BookingExpired": {met, expired, met},
		"Accepted !Provisioned Failed":        {failed, met},
	} {
		request := &capacity.Request{}
		for _, s := range states {
			answer := &plimsollv1.CapacityStatus{State: s, Reason: reason.NoGroups.With()}
			if conditions, changed := requestConditions(request, answer); changed {
				request.Status.Conditions = conditions
			}
			if _, again := requestConditions(request, answer); again {
				t.Errorf("%v: %s would be written twice", states, s)
			}
		}
		var got []string
		for _, c := range request.Status.Conditions {
			got = append(got, map[bool]string{false: "!"}[c.Status == "True"]+c.Type)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%v gives %q, want %q", states, got, want)
		}
	}
}

func TestTimeoutRepeatsWhyTheRequestWasNotMet(t *testing.T) {
	request := &capacity.Request{}
	request.Status.Conditions, _ = requestConditions(request, &plimsollv1.CapacityStatus{State: unmet, Reason: reason.NoGroups.With()})
	conditions, _ := requestConditions(request, &plimsollv1.CapacityStatus{State: failed, Reason: reason.RequestTimedOut.With("until", "noon")})
	if last := conditions[len(conditions)-1]; last.Type != capacity.Failed || last.Reason != "Expired" || !strings.Contains(last.Message, "no node group") {
		t.Errorf("the last condition is %+v", last)
	}
}
