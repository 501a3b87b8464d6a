package server_test

import (
	"context"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/plimsoll-autoscaler/plimsoll/client"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/sim"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server"
)

func TestOneCallTooManyOnAConnectionWaitsForItsTurn(t *testing.T) {
	const limit = 1024
	synctest.Test(t, func(t *testing.T) {
		var begun atomic.Int32
		finish := make(chan struct{})
		held := func(ctx context.Context, _ *plimsollv1.GetDesiredReplicasRequest) (*plimsollv1.GetDesiredReplicasResponse, error) {
			begun.Add(1)
			select {
			case <-finish:
			case <-ctx.Done():
			}
			return &plimsollv1.GetDesiredReplicasResponse{}, ctx.Err()
		}
		b := serveInsecure(t, newCloud(sim.Faults{}), server.WithReplicaPolicy(held))
		wantBegun := func(want int32) {
			t.Helper()
			synctest.Wait()
			if got := begun.Load(); got != want {
				t.Fatalf("%d calls have begun, want %d", got, want)
			}
		}

		results := make(chan error, limit+1)
		for range limit + 1 {
			go func() {
				results <- errorOf(b.GetDesiredReplicas(t.Context(), &plimsollv1.GetDesiredReplicasRequest{CurrentReplicas: new(int32(1)), MaxReplicas: 1}))
			}()
		}
		wantBegun(limit)
		// Another connection has calls of its own.
		must(t, errorOf(b.connect(client.WithInsecure()).ListNodeGroups(t.Context(), &plimsollv1.ListNodeGroupsRequest{})))

		finish <- struct{}{}
		wantBegun(limit + 1)
		close(finish)
		for range limit + 1 {
			must(t, <-results)
		}
	})
}

func TestHTTPHeadersPastTheLimitAreRefused(t *testing.T) {
	// net/http allows one read buffer more than it is told to.
	const limit, slack = 64 << 10, 4 << 10
	withBackend(t, func(t *testing.T, b *backend, _ *sim.Provider) {
		for size, want := range map[int]int{limit: http.StatusOK, limit + slack: http.StatusRequestHeaderFieldsTooLarge} {
			if code, _, _ := b.get("/healthz", nil, strings.Repeat("x", size)); code != want {
				t.Errorf("with %d bytes: got %d, want %d", size, code, want)
			}
		}
	})
}
