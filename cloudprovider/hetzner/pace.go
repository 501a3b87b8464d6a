package hetzner

import (
	"net/http"
	"strconv"
	"sync/atomic"
	"time"
)

// A project gains one request a second, up to 3,600, and shares them with its cloud controller and CSI driver.
const (
	// pausePerRequest holds polling to a third of that, however many servers there are.
	pausePerRequest = 3 * time.Second
	idlePause       = 15 * time.Second
	// scarce is the number of requests left below which polling slows down by the factor thrift.
	scarce = 500
	thrift = 4
)

// meter is a transport that notes how many requests the project has left.
type meter struct {
	next http.RoundTripper
	low  atomic.Bool
}

func (m *meter) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := m.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if left, err := strconv.Atoi(response.Header.Get("RateLimit-Remaining")); err == nil {
		m.low.Store(left < scarce)
	}
	return response, nil
}

// pause returns how long to wait after a poll that took that many requests.
func (m *meter) pause(requests int, busy bool) time.Duration {
	pause := time.Duration(max(requests, 1)) * pausePerRequest
	if !busy {
		pause = max(2*pause, idlePause)
	}
	if m.low.Load() {
		pause *= thrift
	}
	return pause
}
