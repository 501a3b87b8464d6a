package page

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"

	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

const (
	// An estimate is dear, so viewers share one for at least savingsSharedFor, and for idleFactor times as long as it took.
	savingsSharedFor = 10 * time.Second
	idleFactor       = 20
)

// savings serves the latest estimate, and makes one only when a viewer asks.
type savings struct {
	getPlan GetPlan

	mu     sync.Mutex
	latest estimate
	until  time.Time
}

// estimate is what the page's script reads.
type estimate struct {
	// Time is in Unix milliseconds.
	Time    int64           `json:"time"`
	Problem string          `json:"problem,omitempty"`
	Savings json.RawMessage `json:"savings,omitempty"`
}

func (s *savings) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// One that a viewer has given up on is finished for the next, or a slow one would be begun again and again.
	latest := s.shared(context.WithoutCancel(r.Context()))
	w.Header().Set("Content-Type", "application/json")
	// A viewer who has left needs no answer.
	_ = json.NewEncoder(w).Encode(latest)
}

func (s *savings) shared(ctx context.Context) estimate {
	s.mu.Lock()
	defer s.mu.Unlock()
	began := time.Now()
	if began.Before(s.until) {
		return s.latest
	}
	made := estimate{Time: began.UnixMilli()}
	reply, err := s.getPlan(ctx, &plimsollv1.GetPlanRequest{View: plimsollv1.PlanView_PLAN_VIEW_SAVINGS})
	if err == nil {
		found := reply.GetReport().GetSavings()
		for _, set := range slices.Concat(found.GetKept(), found.GetUnderused()) {
			for _, node := range set.GetNodes() {
				node.Blockers = nil // The page shows those of the keepers.
			}
		}
		made.Savings, err = protojson.MarshalOptions{EmitDefaultValues: true}.Marshal(found)
	}
	if err != nil {
		made.Problem = status.Convert(err).Message()
	}
	s.latest, s.until = made, time.Now().Add(max(savingsSharedFor, idleFactor*time.Since(began)))
	return made
}
