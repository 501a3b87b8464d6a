package remote

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	"github.com/plimsoll-autoscaler/plimsoll/internal/wire"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

func serve(t *testing.T, timeout time.Duration, handler http.HandlerFunc) *Provider {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	provider, err := NewHTTP(server.URL+"/base/", server.Client(), timeout)
	if err != nil {
		t.Fatal(err)
	}
	return provider
}

func replying(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func TestRepliesToAWriteAreClassified(t *testing.T) {
	for _, c := range []struct {
		status int
		body   string
		want   error
	}{
		{200, `{"extra": 1}`, nil},
		{204, ``, nil},
		{200, `<html>Please log in</html>`, cloudprovider.ErrOutcomeUnknown},
		{404, `{"code": "not_found", "message": "no group"}`, cloudprovider.ErrNotFound},
		{404, `no such page`, cloudprovider.ErrMisconfigured},
		{400, `{"code": "FAILED_PRECONDITION"}`, cloudprovider.ErrRefused},
		{409, ``, cloudprovider.ErrConflict},
		{429, `slow down`, cloudprovider.ErrThrottled},
		{429, `{"code": "resource_exhausted"}`, cloudprovider.ErrQuota},
		{429, `{"code": "resource_exhausted", "reason": "OUT_OF_CAPACITY"}`, cloudprovider.ErrOutOfCapacity},
		{401, ``, cloudprovider.ErrMisconfigured},
		{307, ``, cloudprovider.ErrMisconfigured},
		{303, ``, cloudprovider.ErrOutcomeUnknown},
		{500, `{"code": "ok"}`, cloudprovider.ErrOutcomeUnknown},
		{502, `Bad Gateway`, cloudprovider.ErrOutcomeUnknown},
	} {
		if err := serve(t, time.Minute, replying(c.status, c.body)).Delete(t.Context(), "g", "i"); !errors.Is(err, c.want) {
			t.Errorf("%d %s: got %v, want %v", c.status, c.body, err, c.want)
		}
	}
}

func TestAListingThatMakesNoSenseIsAnErrorThatNamesTheCause(t *testing.T) {
	for want, handler := range map[string]http.HandlerFunc{
		`unknown field "targetsize"`:   replying(200, `{"groups": [{"id": "g", "targetsize": 3}]}`),
		`"running"`:                    replying(200, `{"groups": [{"instances": [{"state": "running"}]}]}`),
		"unexpected EOF":               replying(200, `{"groups": [{"id": "g"}`),
		"not a ListNodeGroupsResponse": replying(200, ``),
		"larger than 64 MiB":           replying(200, strings.Repeat(" ", largestReply+1)),
		"throttled":                    replying(429, `{"code": "resource_exhausted"}`),
		"cut off": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", "1000")
			_, _ = io.WriteString(w, `{}`)
		},
	} {
		if groups, err := serve(t, time.Minute, handler).NodeGroups(t.Context()); groups != nil || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v and %v, want %q", groups, err, want)
		}
	}
}

func TestAServerThatHangsIsGivenUpOn(t *testing.T) {
	provider := serve(t, 10*time.Millisecond, func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	})
	if err := provider.Delete(t.Context(), "g", "i"); !errors.Is(err, cloudprovider.ErrOutcomeUnknown) {
		t.Errorf("a deletion returned %v", err)
	}
	if err := provider.Resize(t.Context(), "g", 1, 2); err == nil || cloudprovider.LeavesOutcomeUnknown(err) {
		t.Errorf("a resize that was never sent returned %v", err)
	}
}

func TestAZeroTimeoutLetsCallsThrough(t *testing.T) {
	if err := serve(t, 0, replying(200, `{}`)).Delete(t.Context(), "g", "i"); err != nil {
		t.Error(err)
	}
}

func TestAResizeIsConditionalOnTheRevisionThatWasRead(t *testing.T) {
	var sent atomic.Value
	provider := serve(t, time.Minute, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/base/plimsoll.v1.AutoscalerService/ListNodeGroups" {
			_, _ = io.WriteString(w, `{"groups": [{"id": "g", "targetSize": 2, "revision": "r7"}]}`)
			return
		}
		body, _ := io.ReadAll(r.Body)
		sent.Store(strings.ReplaceAll(string(body), " ", ""))
	})
	err := provider.Resize(t.Context(), "g", 2, 0)
	if want := `{"groupId":"g","targetSize":0,"expectedRevision":"r7"}`; err != nil || sent.Load() != want {
		t.Errorf("sent %s and got %v, want %s", sent.Load(), err, want)
	}
}

func FuzzDecodeReply(f *testing.F) {
	f.Add(200, []byte(`{"groups": [{"id": "g", "instances": [{"id": "i", "state": 2}]}]}`))
	f.Add(429, []byte(`{"code": "resource_exhausted", "reason": "QUOTA", "message": "no"}`))
	f.Fuzz(func(t *testing.T, status int, body []byte) {
		var reply plimsollv1.ListNodeGroupsResponse
		if err := decodeReply(status, body, &reply); wire.DecodeError(err) == nil && status/100 != 2 {
			t.Errorf("status %d passed for a success", status)
		}
		for _, group := range reply.GetGroups() {
			wire.DecodeGroup(group)
		}
	})
}
