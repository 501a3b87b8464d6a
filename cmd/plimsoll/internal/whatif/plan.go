package whatif

import (
	"context"
	"errors"
	"log/slog"

	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/sim"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server"
)

// Plan answers a request about a snapshot that has groups, with the stock backend in this process.
func Plan(ctx context.Context, snapshot *plimsollv1.Snapshot, request *plimsollv1.GetPlanRequest) (*plimsollv1.GetPlanResponse, error) {
	// The backend is never served, and never calls its provider.
	backend, err := server.New(sim.New(sim.Config{}), server.WithInsecure(), server.WithLogger(slog.New(slog.DiscardHandler)))
	if err != nil {
		return nil, err
	}
	request = proto.CloneOf(request)
	request.Snapshot = snapshot
	reply, err := backend.GetPlan(ctx, request)
	if err != nil {
		return nil, errors.New(status.Convert(err).Message())
	}
	return reply, nil
}
