package stream

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	corev1 "k8s.io/api/core/v1"

	"github.com/plimsoll-autoscaler/plimsoll/controller/internal/metrics"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/trim"
	"github.com/plimsoll-autoscaler/plimsoll/internal/wire"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// ends stands in for both the watch and the backend.
type ends struct {
	plimsollv1.AutoscalerServiceClient
	changed chan struct{}
	log     strings.Builder

	mu       sync.Mutex
	cluster  trim.Cluster
	broken   error
	refusal  error
	welcome  *plimsollv1.Welcome
	attempts int
	open     *fakeSync
}

type fakeSync struct {
	grpc.ClientStream
	ctx      context.Context
	cut      context.CancelCauseFunc
	welcome  *plimsollv1.Welcome
	welcomed bool
	sent     chan *plimsollv1.SyncRequest
}

func (f *fakeSync) Send(request *plimsollv1.SyncRequest) error {
	if f.ctx.Err() != nil {
		return io.EOF
	}
	f.sent <- request
	return nil
}

func (f *fakeSync) Recv() (*plimsollv1.SyncResponse, error) {
	if !f.welcomed && f.ctx.Err() == nil {
		f.welcomed = true
		return &plimsollv1.SyncResponse{Message: &plimsollv1.SyncResponse_Welcome{Welcome: f.welcome}}, nil
	}
	<-f.ctx.Done()
	return nil, context.Cause(f.ctx)
}

func (e *ends) with(do func()) {
	e.mu.Lock()
	defer e.mu.Unlock()
	do()
}

func (e *ends) Sync(ctx context.Context, _ ...grpc.CallOption) (plimsollv1.AutoscalerService_SyncClient, error) {
	f := &fakeSync{sent: make(chan *plimsollv1.SyncRequest, 4096)}
	f.ctx, f.cut = context.WithCancelCause(ctx)
	e.with(func() {
		f.welcome = e.welcome
		if e.open, e.attempts = f, e.attempts+1; e.refusal != nil {
			f.cut(e.refusal)
		}
	})
	return f, nil
}

func (e *ends) Err() (err error)         { e.with(func() { err = e.broken }); return err }
func (e *ends) Restart()                 { e.with(e.cluster.Restart) }
func (e *ends) Changed() <-chan struct{} { return e.changed }

func (e *ends) Changes(maxBytes int) (changes *plimsollv1.ClusterChanges, more bool) {
	e.with(func() { changes, more = e.cluster.Changes(maxBytes) })
	return changes, more
}

func (e *ends) setPods(from, to int) {
	for i := from; i < to; i++ {
		pod := &corev1.Pod{}
		pod.Namespace, pod.Name = "ns", fmt.Sprintf("%0200d", i)
		e.with(func() { e.cluster.Set(pod) })
		select {
		case e.changed <- struct{}{}:
		default:
		}
	}
}

// after lets time pass, and describes what the open stream has carried since it last did.
func (e *ends) after(t *testing.T, d time.Duration) (sent []string) {
	t.Helper()
	time.Sleep(d)
	synctest.Wait()
	var open *fakeSync
	e.with(func() { open = e.open })
	for len(open.sent) > 0 {
		request := <-open.sent
		if proto.Size(request) > 1<<20 {
			t.Fatalf("a message of %d bytes", proto.Size(request))
		}
		kind := request.ProtoReflect().WhichOneof(request.ProtoReflect().Descriptor().Oneofs().Get(0)).Name()
		sent = append(sent, fmt.Sprint(request.GetSequence(), " ", kind))
	}
	return sent
}

func (e *ends) want(t *testing.T, d time.Duration, want ...string) {
	t.Helper()
	if got := e.after(t, d); !slices.Equal(got, want) {
		t.Fatalf("got %q, want %q", got, want)
	}
}

func simulate(t *testing.T, arrange func(*ends), test func(*testing.T, *ends, *Stream)) {
	synctest.Test(t, func(t *testing.T) {
		e := &ends{changed: make(chan struct{}, 1)}
		arrange(e)
		s := New(Options{
			Backend: e, Cluster: e, Metrics: metrics.New(nil), Log: slog.New(slog.NewTextHandler(&e.log, nil)),
			Hello:    func(context.Context) (*plimsollv1.Hello, error) { return &plimsollv1.Hello{}, nil },
			Warnings: func() []*plimsollv1.Reason { return nil }, OnEnd: func(error) {},
		})
		go s.Run(t.Context())
		test(t, e, s)
	})
}

func TestASnapshotInChunksThenOnlyRealChanges(t *testing.T) {
	simulate(t, func(e *ends) { e.setPods(0, 6000) }, func(t *testing.T, e *ends, s *Stream) {
		e.want(t, time.Second, "1 hello", "2 changes", "3 changes", "4 changes", "5 snapshot_end", "6 heartbeat")
		e.setPods(0, 100)
		e.want(t, time.Second)
		e.setPods(6000, 6100)
		e.want(t, coalesceFor, "7 changes")
		e.setPods(6100, 6101)
		s.Report(&plimsollv1.Outcome{})
		e.want(t, heartbeatInterval, "8 changes", "9 outcome", "10 heartbeat")
	})
}

func TestEveryStreamStartsOver(t *testing.T) {
	simulate(t, func(e *ends) { e.setPods(0, 1) }, func(t *testing.T, e *ends, s *Stream) {
		e.after(t, time.Minute)
		e.open.cut(status.Error(codes.Unavailable, "gone"))
		if synctest.Wait(); s.Err() == nil {
			t.Error("the stream claims to be open")
		}
		s.Report(&plimsollv1.Outcome{})
		e.want(t, 2*reconnectBackoff.Duration, "1 hello", "2 changes", "3 snapshot_end", "4 heartbeat", "5 outcome")
		if s.Err() != nil {
			t.Error(s.Err())
		}
	})
}

func TestABrokenWatchVouchesForNothing(t *testing.T) {
	simulate(t, func(*ends) {}, func(t *testing.T, e *ends, _ *Stream) {
		e.after(t, time.Second)
		e.with(func() { e.broken = errors.New("forbidden") })
		e.setPods(0, 1)
		e.want(t, time.Minute)
		e.with(func() { e.broken = nil })
		e.want(t, time.Second, "4 changes", "5 heartbeat")
	})
}

func TestARefusedStreamIsTriedAgainAtAPaceThatFitsTheRefusal(t *testing.T) {
	for code, want := range map[codes.Code]int{codes.Unimplemented: 2, codes.FailedPrecondition: 12, codes.Aborted: 60} {
		simulate(t, func(e *ends) { e.refusal = status.Error(code, "no") }, func(t *testing.T, e *ends, s *Stream) {
			e.after(t, time.Minute-time.Millisecond)
			if e.attempts != want || (s.Err() == nil) != (code == codes.Unimplemented) {
				t.Errorf("%s: %d attempts in a minute, and the state is %v", code, e.attempts, s.Err())
			}
		})
	}
}

func TestAStreamThatIsWelcomedAndThenRefusedIsNotOpen(t *testing.T) {
	simulate(t, func(*ends) {}, func(t *testing.T, e *ends, s *Stream) {
		for attempt := range 3 {
			e.after(t, 0)
			e.open.cut(status.Error(codes.ResourceExhausted, "the snapshot is too large"))
			if synctest.Wait(); s.Err() == nil {
				t.Errorf("after refusal %d the stream claims to be open", attempt+1)
			}
			time.Sleep(refusedRetry)
		}
	})
}

func TestABackendThatLacksBatchWorkIsWarnedOfOnce(t *testing.T) {
	current, first := &plimsollv1.Welcome{Capabilities: wire.Capabilities()}, &plimsollv1.Welcome{}
	simulate(t, func(e *ends) { e.welcome = current }, func(t *testing.T, e *ends, _ *Stream) {
		for i, step := range []struct {
			warnings int
			next     *plimsollv1.Welcome
		}{{0, first}, {1, first}, {1, current}, {1, first}, {2, first}} {
			e.after(t, 2*lastRetry)
			if got := strings.Count(e.log.String(), "ProvisioningRequests"); got != step.warnings {
				t.Fatalf("%d warnings after stream %d, want %d", got, i+1, step.warnings)
			}
			e.with(func() { e.welcome = step.next })
			e.open.cut(status.Error(codes.Unavailable, "gone"))
		}
	})
}

func TestOutcomesForAnAbsentBackendAreBounded(t *testing.T) {
	s := New(Options{})
	for id := range uint64(queuedOutcomes + 5) {
		s.Report(&plimsollv1.Outcome{PlanId: id})
	}
	if oldest := <-s.outcomes; oldest.GetPlanId() != 5 {
		t.Errorf("the oldest is %v", oldest)
	}
}
