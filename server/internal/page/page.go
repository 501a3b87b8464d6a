// Package page is the backend's read-only status page. All that it shows comes from GetPlan.
package page

import (
	"bytes"
	"compress/gzip"
	"context"
	"embed"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"

	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

//go:embed index.html assets
var files embed.FS

// policy allows the page's own files and nothing else. With no trusted type, no string can become markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// shareFor is how long viewers share one report, so that a crowd costs the planner no more than one viewer.
const shareFor = time.Second

// GetPlan answers the RPC of that name.
type GetPlan func(context.Context, *plimsollv1.GetPlanRequest) (*plimsollv1.GetPlanResponse, error)

// Page is an http.Handler to mount at the root. It checks no credentials.
type Page struct {
	getPlan GetPlan
	routes  *http.ServeMux
	history history

	mu        sync.Mutex
	state     []byte
	stateTime time.Time
}

// New returns a page that shows getPlan's replies.
func New(getPlan GetPlan) *Page {
	p := &Page{getPlan: getPlan, routes: http.NewServeMux()}
	p.routes.Handle("GET /{$}", http.FileServerFS(files))
	p.routes.Handle("GET /assets/{file}", http.FileServerFS(files))
	p.routes.HandleFunc("GET /api/state", p.serveState)
	p.routes.Handle("GET /api/savings", &savings{getPlan: getPlan})
	return p
}

func (p *Page) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Security-Policy", policy)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Referrer-Policy", "no-referrer")
	w.Header().Set("Cache-Control", "no-store")
	p.routes.ServeHTTP(w, r)
}

// state is what the page's script reads.
type state struct {
	// Now is the backend's clock in Unix milliseconds, since a viewer's may be wrong.
	Now int64 `json:"now"`
	// Problem is why there is no reply.
	Problem string          `json:"problem,omitempty"`
	Reply   json.RawMessage `json:"reply,omitempty"`
	History []sample        `json:"history"`
}

func (p *Page) serveState(w http.ResponseWriter, r *http.Request) {
	zipped, err := p.sharedState(r.Context())
	var body io.Reader = bytes.NewReader(zipped)
	switch {
	case err != nil:
	case strings.Contains(r.Header.Get("Accept-Encoding"), "gzip"):
		w.Header().Set("Content-Encoding", "gzip")
	default:
		body, err = gzip.NewReader(body)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	// A viewer who has left needs no answer.
	_, _ = io.Copy(w, body)
}

func (p *Page) sharedState(ctx context.Context) ([]byte, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if time.Since(p.stateTime) < shareFor {
		return p.state, nil
	}
	current, err := p.readState(ctx)
	if err != nil {
		return nil, err
	}
	var zipped bytes.Buffer
	writer, _ := gzip.NewWriterLevel(&zipped, gzip.BestSpeed) // The level is valid.
	if err := json.NewEncoder(writer).Encode(current); err != nil {
		return nil, err
	}
	if err := writer.Close(); err != nil {
		return nil, err
	}
	p.state, p.stateTime = zipped.Bytes(), time.Now()
	return p.state, nil
}

func (p *Page) readState(ctx context.Context) (current state, err error) {
	reply, failure := p.getPlan(ctx, &plimsollv1.GetPlanRequest{View: plimsollv1.PlanView_PLAN_VIEW_FULL, AllowPartial: true})
	now := time.Now()
	switch {
	case ctx.Err() != nil:
		// One viewer's leaving is no problem to share with the others.
		return current, ctx.Err()
	case failure != nil:
		current.Problem = status.Convert(failure).Message()
	default:
		// Without a plan the totals are unknown, not zero.
		if reply.GetPlan() != nil {
			p.history.record(now, reply.GetReport().GetTotals())
		}
		current.Reply, err = protojson.MarshalOptions{EmitDefaultValues: true}.Marshal(reply)
	}
	current.Now, current.History = now.UnixMilli(), p.history.all()
	return current, err
}
