package session

import (
	"context"
	"runtime"
	runtimemetrics "runtime/metrics"
	"sync"
	"time"

	"google.golang.org/grpc/status"

	"github.com/plimsoll-autoscaler/plimsoll/internal/wire"
)

const (
	mostWhatIfs = 2
	// whatIfWait is how long a request waits while others are planned.
	whatIfWait = 5 * time.Second
	// worthCollecting is the growth of the heap after which its measure is too stale for the next what-if to start from.
	worthCollecting = 64 << 20
)

// allowance is what planning for one snapshot may take.
type allowance struct{ steps, bytes int64 }

// A large cluster may take more than a small one. What is bounded is the cost of a few bytes that ask for much.
var (
	baseAllowance    = allowance{steps: 1_000_000_000, bytes: 1 << 30}
	allowancePerByte = allowance{steps: 1000, bytes: 32}
)

// whatIfLimits bounds the number of what-ifs, and the work and memory of each.
//
// Go measures only the whole heap, so the what-ifs under way pool their allowances of memory,
// and answer together for its growth since the first of them began.
type whatIfLimits struct {
	base  allowance
	turns chan struct{}

	mu sync.Mutex
	// heapBefore is the heap without what-ifs, and pooled by how much they may grow it.
	heapBefore, pooled int64
}

func newWhatIfLimits() *whatIfLimits {
	return &whatIfLimits{base: baseAllowance, turns: make(chan struct{}, mostWhatIfs)}
}

// begin waits for a turn to plan for a snapshot of that size. The caller must end it.
func (l *whatIfLimits) begin(ctx context.Context, size int) (allowance, error) {
	select {
	case l.turns <- struct{}{}:
	case <-time.After(whatIfWait):
		return allowance{}, wire.Errorf(wire.RateLimited, "snapshot: %d others are being planned, which is the limit", mostWhatIfs)
	case <-ctx.Done():
		return allowance{}, status.FromContextError(ctx.Err()).Err()
	}
	granted := allowance{
		steps: l.base.steps + allowancePerByte.steps*int64(size),
		bytes: l.base.bytes + allowancePerByte.bytes*int64(size),
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.pooled == 0 {
		l.heapBefore = liveHeap()
	}
	l.pooled += granted.bytes
	return granted, nil
}

func (l *whatIfLimits) end(granted allowance) {
	if grown, _ := l.heapGrowth(); grown > worthCollecting {
		runtime.GC()
	}
	l.mu.Lock()
	l.pooled -= granted.bytes
	l.mu.Unlock()
	<-l.turns
}

// check returns why a what-if that has taken so many steps must stop, or nil.
func (l *whatIfLimits) check(ctx context.Context, granted allowance, steps int64) error {
	const advice = "plan for fewer replicas or groups at a time"
	switch grown, pooled := l.heapGrowth(); {
	case ctx.Err() != nil:
		return status.FromContextError(ctx.Err()).Err()
	case steps > granted.steps:
		return wire.Errorf(wire.LimitExceeded, "snapshot: planning it is past the limit of work, %d million steps; %s", granted.steps/1e6, advice)
	case grown > pooled:
		return wire.Errorf(wire.LimitExceeded, "snapshot: planning it is past the limit of memory, %d MiB; %s", granted.bytes>>20, advice)
	}
	return nil
}

func (l *whatIfLimits) heapGrowth() (grown, pooled int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return liveHeap() - l.heapBefore, l.pooled
}

// liveHeap returns the bytes that the last garbage collection found in use.
func liveHeap() int64 {
	samples := []runtimemetrics.Sample{{Name: "/gc/heap/live:bytes"}}
	runtimemetrics.Read(samples)
	return int64(samples[0].Value.Uint64())
}
