package stream

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/plimsoll-autoscaler/plimsoll/controller/internal/sleep"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

const (
	// chunkBytes keeps messages well under the 4 MiB that gRPC servers accept by default.
	chunkBytes = 512 << 10
	// coalesceFor lets related changes, such as a pod's creation and its binding, travel as one.
	coalesceFor = 5 * time.Millisecond
	// busyCoalesceFor takes over while changes keep coming, because each message costs the backend a plan.
	busyCoalesceFor   = 40 * time.Millisecond
	heartbeatInterval = 5 * time.Second
	// welcomePatience spares the snapshot if the stream is refused. A backend may also answer only after it.
	welcomePatience = time.Second
	readyPoll       = 20 * time.Millisecond
)

// session is one attempt at a stream.
type session struct {
	*Stream
	sync     plimsollv1.AutoscalerService_SyncClient
	sequence uint64
	// welcome is closed by the backend's first message.
	welcome chan struct{}
}

// run returns why the stream ended, which is never nil.
func (s *session) run(ctx context.Context) error {
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	if !s.awaitCluster(ctx) {
		return ctx.Err()
	}
	var err error
	if s.sync, err = s.Backend.Sync(ctx); err != nil {
		return err
	}
	received := make(chan struct{})
	go func() {
		defer close(received)
		end(s.receive())
	}()
	// After io.EOF, the receiving side has the real error.
	if err := s.transmit(ctx); !errors.Is(err, io.EOF) {
		end(err)
	}
	<-received
	return context.Cause(ctx)
}

func (s *session) awaitCluster(ctx context.Context) (ready bool) {
	for s.Cluster.Err() != nil {
		if !sleep.For(ctx, readyPoll) {
			return false
		}
	}
	return true
}

func (s *session) welcomed() bool {
	select {
	case <-s.welcome:
		return true
	default:
		return false
	}
}

func (s *session) receive() error {
	for {
		response, err := s.sync.Recv()
		if errors.Is(err, io.EOF) {
			return errors.New("the backend closed the stream")
		}
		if err != nil {
			return err
		}
		if !s.welcomed() {
			close(s.welcome)
			s.setErr(nil)
			s.Metrics.Connected.Set(1)
			s.Metrics.Streams.Inc()
			s.logWelcome(response.GetWelcome())
		}
		if plan := response.GetPlan(); plan != nil {
			s.Metrics.LastPlan.SetToCurrentTime()
			s.OnPlan(plan)
		}
	}
}

// logWelcome warns of the one capability whose lack nothing else would show: the backend passes over the objects that need it.
func (s *session) logWelcome(welcome *plimsollv1.Welcome) {
	s.Log.Info("connected to the backend", "backendVersion", welcome.GetBackendVersion(), "capabilities", fmt.Sprint(welcome.GetCapabilities()))
	lacksBatch := !slices.Contains(welcome.GetCapabilities(), plimsollv1.Capability_CAPABILITY_BATCH)
	if lacksBatch && !s.lacksBatch {
		s.Log.Warn("the backend does not plan batch work, so ProvisioningRequests and CapacityBuffers get no nodes and no answer; upgrade it",
			"backendVersion", welcome.GetBackendVersion())
	}
	s.lacksBatch = lacksBatch
}

func (s *session) transmit(ctx context.Context) error {
	hello, err := s.Hello(ctx)
	if err != nil {
		return err
	}
	if err := s.send(&plimsollv1.SyncRequest{Message: &plimsollv1.SyncRequest_Hello{Hello: hello}}); err != nil {
		return err
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-s.welcome:
	case <-time.After(welcomePatience):
	}
	s.Cluster.Restart()
	if err := s.flush(); err != nil {
		return err
	}
	if err := s.send(&plimsollv1.SyncRequest{Message: &plimsollv1.SyncRequest_SnapshotEnd{SnapshotEnd: &plimsollv1.SnapshotEnd{}}}); err != nil {
		return err
	}
	return s.follow(ctx)
}

// follow sends changes, outcomes and heartbeats. While the watch is broken it sends nothing,
// since any message would tell the backend that its picture of the cluster is fresh.
func (s *session) follow(ctx context.Context) error {
	heartbeats := time.NewTicker(heartbeatInterval)
	defer heartbeats.Stop()
	for next := s.heartbeat(); ; {
		if !s.awaitCluster(ctx) {
			return ctx.Err()
		}
		if err := s.flush(); err != nil {
			return err
		}
		flushed := time.Now()
		if next != nil {
			if err := s.send(next); err != nil {
				return err
			}
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-s.Cluster.Changed():
			next = nil
			sleep.For(ctx, max(coalesceFor, busyCoalesceFor-time.Since(flushed)))
		case outcome := <-s.outcomes:
			next = &plimsollv1.SyncRequest{Message: &plimsollv1.SyncRequest_Outcome{Outcome: outcome}}
		case <-heartbeats.C:
			next = s.heartbeat()
		}
	}
}

func (s *session) heartbeat() *plimsollv1.SyncRequest {
	return &plimsollv1.SyncRequest{Message: &plimsollv1.SyncRequest_Heartbeat{Heartbeat: &plimsollv1.Heartbeat{Warnings: s.Warnings()}}}
}

func (s *session) flush() error {
	for more := true; more; {
		var changes *plimsollv1.ClusterChanges
		if changes, more = s.Cluster.Changes(chunkBytes); changes == nil {
			continue
		}
		if err := s.send(&plimsollv1.SyncRequest{Message: &plimsollv1.SyncRequest_Changes{Changes: changes}}); err != nil {
			return err
		}
	}
	return nil
}

func (s *session) send(request *plimsollv1.SyncRequest) error {
	s.sequence++
	request.Sequence = s.sequence
	s.Metrics.SentBytes.Add(float64(proto.Size(request)))
	return s.sync.Send(request)
}
