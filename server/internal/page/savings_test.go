package page

import (
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestViewersShareAnEstimateThatIsMadeOnlyOnDemand(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		backend := new(fakeBackend)
		p := New(backend.getPlan)
		for _, step := range []struct {
			wait  time.Duration
			calls int32
		}{{time.Hour, 1}, {savingsSharedFor - time.Second, 1}, {time.Second, 2}} {
			time.Sleep(step.wait)
			body := ask(p, http.MethodGet, "/api/savings").Body.String()
			if calls := backend.calls.Load(); calls != step.calls || !strings.Contains(body, `"problem":"no controller yet"`) {
				t.Errorf("after %s: %d calls, want %d, and the answer %s", step.wait, calls, step.calls, body)
			}
		}
	})
}
