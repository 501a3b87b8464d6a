// Package fakehetzner is a Hetzner Cloud project in memory. It reads requests strictly into hcloud-go's
// schema types and answers from them, so the SDK's makers define the wire format.
package fakehetzner

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
)

// The tokens that the project knows.
const (
	Token         = "dummy-token-that-may-write"
	ReadOnlyToken = "dummy-token-that-may-read"
)

const requestsPerHour = 3600

// Cloud is the project. It serves the API, and is a transport too, for tests that open no socket.
type Cloud struct {
	routes *http.ServeMux
	boot   time.Duration

	mu      sync.Mutex
	servers []*server
	actions map[int64]*action
	lastID  int64
	// left is the number of requests that the project may still make, as of counted.
	left     float64
	counted  time.Time
	requests []string
	creates  []schema.ServerCreateRequest
	refusals int
	faults   []*Fault
	types    []schema.ServerType
	stock    map[string]Stock
	limits   Limits
}

// Stock says how a server type is sold.
type Stock int

const (
	InStock Stock = iota
	// Refused answers resource_unavailable.
	Refused
	// FailsLater accepts a server, fails its action and removes it.
	FailsLater
	// SoldOut is Refused, and is listed as not available too.
	SoldOut
)

// Limits are the account's. Zero means none.
type Limits struct{ Servers, SharedCores int }

// A Fault changes the answer to the requests that start with Request, such as "POST /servers".
type Fault struct {
	Request string
	// Body, if set, limits it to the requests whose body holds that text.
	Body string
	// Times limits how often. Zero means always.
	Times int
	// Before runs first, and may use the cloud.
	Before func()
	// Code and Status, if set, refuse the request.
	Code   string
	Status int
	// LoseReply carries the request out, and answers as a gateway that timed out.
	LoseReply bool
	// Rewrite changes the body of the reply.
	Rewrite func([]byte) []byte
}

// New returns a project whose servers take that long to start, and each of whose other actions a fifth of it.
func New(boot time.Duration) *Cloud {
	c := &Cloud{
		routes: http.NewServeMux(), boot: boot, actions: map[int64]*action{}, stock: map[string]Stock{},
		lastID: 1000, left: requestsPerHour, counted: time.Now(),
	}
	c.addStockTypes()
	c.routeServers()
	c.routeCatalogue()
	return c
}

// Inject replaces the faults.
func (c *Cloud) Inject(faults ...*Fault) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.faults = faults
}

// SetStock takes a type, such as cpx32, or a type in one location, such as cpx32/fsn1.
func (c *Cloud) SetStock(what string, stock Stock) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stock[what] = stock
}

func (c *Cloud) stockOf(serverType, location string) Stock {
	return max(c.stock[serverType], c.stock[serverType+"/"+location])
}

func (c *Cloud) SetLimits(limits Limits) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.limits = limits
}

// Spend uses up requests, as the project's other clients do.
func (c *Cloud) Spend(requests int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.left = max(c.left-float64(requests), 0)
}

// Requests counts those so far that start with the prefix, such as "DELETE".
func (c *Cloud) Requests(prefix string) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(slices.DeleteFunc(slices.Clone(c.requests), func(request string) bool { return !strings.HasPrefix(request, prefix) }))
}

// Refusals counts the servers that were refused for want of stock.
func (c *Cloud) Refusals() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.refusals
}

// Creates returns the requests that made a server.
func (c *Cloud) Creates() []schema.ServerCreateRequest {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.creates)
}

func (c *Cloud) RoundTrip(r *http.Request) (*http.Response, error) {
	recorder := httptest.NewRecorder()
	c.ServeHTTP(recorder, r.Clone(r.Context()))
	return recorder.Result(), r.Context().Err()
}

func (c *Cloud) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// A request that has arrived is carried out even if its sender dies.
	var sent []byte
	if r.Body != nil {
		sent, _ = io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(sent))
	}
	fault := c.note(r.Method+" "+r.URL.RequestURI(), string(sent))
	if fault.Before != nil {
		fault.Before()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.advance(time.Now())
	if !c.admit(w, r) {
		return
	}
	if fault.Code != "" {
		refuse(w, fault.Status, fault.Code, "injected")
		return
	}
	recorder := httptest.NewRecorder()
	c.routes.ServeHTTP(recorder, r)
	if fault.LoseReply {
		http.Error(w, "gateway timeout", http.StatusGatewayTimeout)
		return
	}
	body := recorder.Body.Bytes()
	if fault.Rewrite != nil {
		body = fault.Rewrite(body)
	}
	w.Header().Set("Content-Type", recorder.Header().Get("Content-Type"))
	w.WriteHeader(recorder.Code)
	_, _ = w.Write(body)
}

func (c *Cloud) note(request, body string) Fault {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.requests = append(c.requests, request)
	at := slices.IndexFunc(c.faults, func(f *Fault) bool { return strings.HasPrefix(request, f.Request) && strings.Contains(body, f.Body) })
	if at < 0 {
		return Fault{}
	}
	fault := c.faults[at]
	if fault.Times--; fault.Times == 0 {
		c.faults = slices.Delete(c.faults, at, at+1)
	}
	return *fault
}

func (c *Cloud) admit(w http.ResponseWriter, r *http.Request) bool {
	c.left, c.counted = min(c.left+time.Since(c.counted).Seconds(), requestsPerHour), time.Now()
	w.Header().Set("RateLimit-Limit", strconv.Itoa(requestsPerHour))
	w.Header().Set("RateLimit-Remaining", strconv.Itoa(max(int(c.left)-1, 0)))
	switch token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "); {
	case token != Token && token != ReadOnlyToken:
		refuse(w, http.StatusUnauthorized, "unauthorized", "unable to authenticate")
	case c.left < 1:
		refuse(w, http.StatusTooManyRequests, "rate_limit_exceeded", "limit of 3600 requests per hour reached")
	case token == ReadOnlyToken && r.Method != http.MethodGet:
		refuse(w, http.StatusUnauthorized, "token_readonly", "the token is only allowed to perform GET requests")
	default:
		c.left--
		return true
	}
	return false
}

// answer writes the members of several schema types as one object.
func answer(w http.ResponseWriter, status int, parts ...any) {
	var members [][]byte
	for _, part := range parts {
		encoded, _ := json.Marshal(part)
		members = append(members, encoded[1:len(encoded)-1])
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = fmt.Fprintf(w, "{%s}", bytes.Join(members, []byte(",")))
}

func refuse(w http.ResponseWriter, status int, code, message string) {
	answer(w, status, schema.ErrorResponse{Error: schema.Error{Code: code, Message: message}})
}

func decode[T any](w http.ResponseWriter, r *http.Request) (request T, valid bool) {
	decoder := json.NewDecoder(r.Body)
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&request); err != nil {
		refuse(w, http.StatusBadRequest, "json_error", err.Error())
		return request, false
	}
	return request, true
}

func page[T any](r *http.Request, all []T) ([]T, schema.MetaResponse) {
	number, _ := strconv.Atoi(r.URL.Query().Get("page"))
	size, _ := strconv.Atoi(r.URL.Query().Get("per_page"))
	if size == 0 {
		size = 25
	}
	p := &schema.MetaPagination{Page: max(number, 1), PerPage: min(size, 50), TotalEntries: len(all)}
	p.PreviousPage, p.LastPage = p.Page-1, max((len(all)+p.PerPage-1)/p.PerPage, 1)
	if p.Page < p.LastPage {
		p.NextPage = p.Page + 1
	}
	return all[min((p.Page-1)*p.PerPage, len(all)):min(p.Page*p.PerPage, len(all))], schema.MetaResponse{Meta: schema.Meta{Pagination: p}}
}

// selected applies the query's name, and its label selector of one term.
func selected(r *http.Request, name string, labels map[string]string) bool {
	query := r.URL.Query()
	key, want, valued := strings.Cut(query.Get("label_selector"), "=")
	value, labelled := labels[key]
	return (!query.Has("name") || query.Get("name") == name) && (key == "" || labelled && (!valued || value == want))
}
