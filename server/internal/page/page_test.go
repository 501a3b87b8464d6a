package page

import (
	"context"
	"encoding/json"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

type fakeBackend struct{ nodes, calls atomic.Int32 }

func (b *fakeBackend) getPlan(context.Context, *plimsollv1.GetPlanRequest) (*plimsollv1.GetPlanResponse, error) {
	b.calls.Add(1)
	if b.nodes.Load() == 0 {
		return nil, status.Error(codes.FailedPrecondition, "no controller yet")
	}
	return &plimsollv1.GetPlanResponse{Plan: &plimsollv1.Plan{}, Report: &plimsollv1.Report{Totals: &plimsollv1.Totals{Nodes: b.nodes.Load()}}}, nil
}

func ask(p *Page, method, path string) *httptest.ResponseRecorder {
	recorder := httptest.NewRecorder()
	p.ServeHTTP(recorder, httptest.NewRequest(method, path, nil))
	return recorder
}

func stateOf(t *testing.T, p *Page) (s state) {
	t.Helper()
	if err := json.Unmarshal(ask(p, http.MethodGet, "/api/state").Body.Bytes(), &s); err != nil {
		t.Fatal(err)
	}
	return s
}

func TestRoutesAreReadOnlyAndCarryThePolicy(t *testing.T) {
	p := New(new(fakeBackend).getPlan)
	for request, want := range map[string]int{
		"GET /": 200, "GET /assets/main.js": 200, "GET /api/state": 200,
		"GET /assets/": 404, "GET /page.go": 404, "POST /api/state": 405, "DELETE /": 405,
	} {
		method, path, _ := strings.Cut(request, " ")
		reply := ask(p, method, path)
		if reply.Code != want || !strings.HasPrefix(reply.Header().Get("Content-Security-Policy"), "default-src 'none'") {
			t.Errorf("%s: status %d, want %d; headers %v", request, reply.Code, want, reply.Header())
		}
	}
}

func TestNoFileNamesAnotherHost(t *testing.T) {
	address := regexp.MustCompile(`(https?:)?//[\w-]+\.[^\s"']*`)
	assets, _ := fs.Glob(files, "assets/*")
	for _, name := range append(assets, "index.html") {
		text, err := files.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		for _, found := range address.FindAllString(string(text), -1) {
			if found != "http://www.w3.org/2000/svg" {
				t.Errorf("%s names %s", name, found)
			}
		}
	}
}

func TestViewersShareOneReport(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var backend fakeBackend
		p := New(backend.getPlan)
		for range 20 {
			if s := stateOf(t, p); s.Problem != "no controller yet" || s.Reply != nil {
				t.Fatalf("before a controller: %+v", s)
			}
		}
		backend.nodes.Store(3)
		time.Sleep(shareFor)
		if s := stateOf(t, p); s.Problem != "" || len(s.History) != 1 || s.History[0].Nodes != 3 {
			t.Errorf("with a controller: %+v", s)
		}
		if calls := backend.calls.Load(); calls != 2 {
			t.Errorf("%d calls of GetPlan, want 2", calls)
		}
	})
}

func TestAnIdleClusterIsAskedAboutOnceAMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var backend fakeBackend
		backend.nodes.Store(3)
		p := New(backend.getPlan)
		go p.Run(t.Context())
		time.Sleep(time.Hour)
		backend.calls.Store(0)
		time.Sleep(time.Hour)
		if calls, samples := backend.calls.Load(), len(p.history.all()); calls > 61 || samples != 1 {
			t.Errorf("an idle hour took %d calls and left %d samples", calls, samples)
		}
		backend.nodes.Store(4)
		time.Sleep(idleInterval + time.Second)
		if samples := p.history.all(); len(samples) != 2 || samples[1].Nodes != 4 {
			t.Errorf("after a change: %+v", samples)
		}
	})
}

func TestHistoryIsBoundedAndCoversADay(t *testing.T) {
	var h history
	now := time.Unix(1e9, 0)
	for i := range int32(30 * time.Hour / (20 * time.Second)) {
		now = now.Add(20 * time.Second)
		h.record(now, &plimsollv1.Totals{Nodes: i})
	}
	samples := h.all()
	if age := now.Sub(time.UnixMilli(samples[0].Time)); len(samples) > maxSamples || age < historySpan || age > historySpan+time.Hour {
		t.Errorf("%d samples, the first %v old", len(samples), age)
	}
	for i := 1; i < len(samples); i++ {
		gap, limit := time.Duration(samples[i].Time-samples[i-1].Time)*time.Millisecond, 15*time.Minute
		if i > len(samples)/2 {
			limit = 20 * time.Second
		}
		if gap > limit {
			t.Fatalf("sample %d comes %v after the one before", i, gap)
		}
	}
}
