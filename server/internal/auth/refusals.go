package auth

import (
	"sync"
	"time"

	"golang.org/x/time/rate"
)

const (
	// Each kind of refusal is logged in a burst of refusalBurst lines, and then once in refusalPace.
	refusalBurst = 10
	refusalPace  = time.Second
	// summaryAfter is how soon a line counts the refusals that had none.
	summaryAfter = 10 * time.Second
)

// refusalKind has few values, none of which a caller chooses. A flood of one kind hides no other.
type refusalKind struct {
	role   Role
	reason string
}

// refusalLog decides which refusals get a line of their own.
type refusalLog struct {
	summarize func(kind refusalKind, unlogged int)

	mu       sync.Mutex
	limiters map[refusalKind]*rate.Limiter
	unlogged map[refusalKind]int
}

func newRefusalLog(summarize func(refusalKind, int)) *refusalLog {
	return &refusalLog{summarize: summarize, limiters: map[refusalKind]*rate.Limiter{}, unlogged: map[refusalKind]int{}}
}

// admits reports whether a refusal gets a line, and otherwise counts it for a summary.
func (l *refusalLog) admits(kind refusalKind) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.limiters[kind] == nil {
		l.limiters[kind] = rate.NewLimiter(rate.Every(refusalPace), refusalBurst)
	}
	if l.limiters[kind].Allow() {
		return true
	}
	l.unlogged[kind]++
	if l.unlogged[kind] == 1 {
		time.AfterFunc(summaryAfter, func() { l.summarize(kind, l.take(kind)) })
	}
	return false
}

func (l *refusalLog) take(kind refusalKind) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	count := l.unlogged[kind]
	delete(l.unlogged, kind)
	return count
}
