package session

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/internal/version"
	"github.com/plimsoll-autoscaler/plimsoll/internal/wire"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

const (
	// inboxSize bounds the messages held. Beyond it, gRPC's flow control slows the sender.
	inboxSize = 8
	// helloWait is how long a new stream may stay silent.
	helloWait = 10 * time.Second
	// flushWait is how long a client that has closed its side has to take its last plan.
	flushWait = 5 * time.Second
)

// Sync serves one stream until it ends.
func (h *Hub) Sync(stream plimsollv1.AutoscalerService_SyncServer) error {
	ctx, end := context.WithCancelCause(stream.Context())
	defer end(nil)
	inbox := make(chan *plimsollv1.SyncRequest, inboxSize)
	go receive(ctx, end, stream, inbox)

	first, err := awaitHello(ctx, inbox)
	if err != nil {
		return err
	}
	s, err := h.newSession(first, inbox, end)
	if err != nil {
		return err
	}
	if err := h.admit(s); err != nil {
		return err
	}
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		if err := s.send(ctx, stream); err != nil {
			end(err)
		}
	}()
	if err := s.run(ctx); err != nil {
		return err
	}
	close(s.outbox)
	select {
	case <-sent:
	case <-time.After(flushWait):
	}
	return nil
}

// receive closes the inbox if the client closes its side, and otherwise ends the session.
func receive(ctx context.Context, end context.CancelCauseFunc, stream plimsollv1.AutoscalerService_SyncServer, inbox chan<- *plimsollv1.SyncRequest) {
	for {
		request, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			close(inbox)
			return
		}
		if err != nil {
			end(err)
			return
		}
		select {
		case inbox <- request:
		case <-ctx.Done():
			return
		}
	}
}

func awaitHello(ctx context.Context, inbox <-chan *plimsollv1.SyncRequest) (*plimsollv1.SyncRequest, error) {
	select {
	case first := <-inbox:
		if first.GetHello() == nil {
			return nil, wire.Errorf(wire.InvalidArgument, "hello: a stream must start with it")
		}
		return first, nil
	case <-time.After(helloWait):
		return nil, wire.Errorf(wire.SilentStream, "hello: none came within %s", helloWait)
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// offer replaces a plan that has not been sent yet, so that a slow reader costs neither time nor memory.
// Only the loop calls it, so it never blocks. The caller keeps no reference to the plan.
func (s *session) offer(plan *plimsollv1.Plan) {
	select {
	case <-s.outbox:
	default:
	}
	s.outbox <- plan
}

// send drops a plan's note here, where it is known which plans were skipped.
func (s *session) send(ctx context.Context, stream plimsollv1.AutoscalerService_SyncServer) error {
	welcome := &plimsollv1.Welcome{BackendVersion: version.String(), Capabilities: wire.Capabilities()}
	if err := stream.Send(&plimsollv1.SyncResponse{Message: &plimsollv1.SyncResponse_Welcome{Welcome: welcome}}); err != nil {
		return err
	}
	var lastNote string
	for {
		var plan *plimsollv1.Plan
		select {
		case plan = <-s.outbox:
		case <-ctx.Done():
		}
		if plan == nil || ctx.Err() != nil {
			return nil
		}
		if note := plan.GetNote().GetJson(); note == lastNote {
			plan.Note = nil
		} else {
			lastNote = note
		}
		if err := stream.Send(&plimsollv1.SyncResponse{Message: &plimsollv1.SyncResponse_Plan{Plan: plan}}); err != nil {
			return err
		}
		s.hub.metrics.PlansSent.Inc()
	}
}
