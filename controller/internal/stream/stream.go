// Package stream keeps Sync open: the cluster and outcomes go up, and plans come down.
package stream

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/plimsoll-autoscaler/plimsoll/controller/internal/metrics"
	"github.com/plimsoll-autoscaler/plimsoll/controller/internal/sleep"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

const (
	// lastRetry is short, because an attempt on a backend that is down costs nothing.
	lastRetry = time.Second
	// refusedRetry is longer, because each refusal leaves an audit line and may have cost a snapshot.
	refusedRetry       = 5 * time.Second
	unimplementedRetry = 30 * time.Second
	// queuedOutcomes bounds what waits for a backend that is gone.
	queuedOutcomes = 1024
)

var reconnectBackoff = wait.Backoff{Duration: 50 * time.Millisecond, Factor: 2, Cap: lastRetry, Steps: math.MaxInt}

// Cluster is the source of the changes.
type Cluster interface {
	// Err tells why the source cannot vouch for the cluster, or is nil.
	Err() error
	// Restart makes the next changes add up to a snapshot.
	Restart()
	Changed() <-chan struct{}
	Changes(maxBytes int) (changes *plimsollv1.ClusterChanges, more bool)
}

// Options is what a stream connects. None of the functions but Hello may block.
type Options struct {
	Backend plimsollv1.AutoscalerServiceClient
	Cluster Cluster
	// Hello is called for each attempt.
	Hello    func(context.Context) (*plimsollv1.Hello, error)
	Warnings func() []*plimsollv1.Reason
	OnPlan   func(*plimsollv1.Plan)
	// OnEnd is told why an attempt failed or a stream ended.
	OnEnd   func(error)
	Metrics *metrics.Metrics
	Log     *slog.Logger
}

// Stream is the controller's end of Sync.
type Stream struct {
	Options
	outcomes chan *plimsollv1.Outcome
	// lacksBatch is what the last Welcome said. Only the receiving side of a session uses it.
	lacksBatch bool

	mu  sync.Mutex
	err error
}

// New returns a stream that is not open yet.
func New(options Options) *Stream {
	return &Stream{Options: options, outcomes: make(chan *plimsollv1.Outcome, queuedOutcomes)}
}

// Report queues an outcome. If too many are waiting, the oldest is dropped.
func (s *Stream) Report(outcome *plimsollv1.Outcome) {
	for {
		select {
		case s.outcomes <- outcome:
			return
		default:
		}
		select {
		case <-s.outcomes:
		default:
		}
	}
}

// Err tells why a running stream is not open. It is nil for one that does not run, or whose backend has no Sync.
func (s *Stream) Err() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.err
}

func (s *Stream) setErr(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.err = err
}

// Run opens the stream, and opens it again whenever it ends, until the context does.
func (s *Stream) Run(ctx context.Context) {
	s.setErr(errors.New("connecting to the backend"))
	backoff, said := reconnectBackoff, ""
	for {
		start := time.Now()
		attempt := &session{Stream: s, welcome: make(chan struct{})}
		err := attempt.run(ctx)
		s.Metrics.Connected.Set(0)
		s.OnEnd(err)
		if ctx.Err() != nil {
			return
		}
		if attempt.welcomed() && time.Since(start) > lastRetry {
			backoff, said = reconnectBackoff, ""
		}
		s.setErr(unreadiness(err))
		if err.Error() != said {
			said = err.Error()
			s.explain(err)
		}
		if !sleep.For(ctx, retryAfter(err, backoff.Step())) {
			return
		}
	}
}

func unreadiness(err error) error {
	if status.Code(err) == codes.Unimplemented {
		return nil
	}
	return fmt.Errorf("no stream to the backend: %s", status.Convert(err).Message())
}

func (s *Stream) explain(err error) {
	if status.Code(err) == codes.Unimplemented {
		s.Log.Warn("the backend does not serve Sync, so no nodes are added or removed; WorkloadScalers carry on")
		return
	}
	s.Log.Warn("no stream to the backend; trying again", "code", status.Code(err).String(), "error", status.Convert(err).Message())
}

func retryAfter(err error, usual time.Duration) time.Duration {
	switch status.Code(err) {
	case codes.Unimplemented:
		return unimplementedRetry
	case codes.FailedPrecondition, codes.InvalidArgument, codes.ResourceExhausted, codes.Unauthenticated, codes.PermissionDenied:
		return refusedRetry
	case codes.Aborted:
		return lastRetry
	default:
		return usual
	}
}
