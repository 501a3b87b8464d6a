// Package sleep waits without outlasting a context.
package sleep

import (
	"context"
	"time"
)

// For reports whether the time passed before the context ended.
func For(ctx context.Context, d time.Duration) (finished bool) {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
