package faults

import (
	"context"
	"io"
	"net"
	"sync"
	"testing"
)

// service stands between the controllers and a backend, as a Kubernetes Service does.
type service struct {
	t       *testing.T
	address string

	mu     sync.Mutex
	target string
	// connections ends when those made so far are to be cut.
	connections context.Context
	cut         context.CancelFunc
}

func startService(t *testing.T, target string) *service {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	s := &service{t: t, address: listener.Addr().String(), cut: func() {}}
	s.route(target)
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go s.relay(client)
		}
	}()
	return s
}

// route cuts every connection, and sends new ones to the target. An empty target refuses them.
func (s *service) route(target string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.target = target
	s.restart()
}

// cutAll cuts every connection, and leaves the route as it is.
func (s *service) cutAll() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.restart()
}

func (s *service) restart() {
	s.cut()
	s.connections, s.cut = context.WithCancel(s.t.Context())
}

func (s *service) relay(client net.Conn) {
	defer client.Close()
	s.mu.Lock()
	target := s.target
	life, end := context.WithCancel(s.connections)
	s.mu.Unlock()
	defer end()
	if target == "" {
		return
	}
	backend, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	defer backend.Close()
	pump := func(to, from net.Conn) {
		defer end()
		_, _ = io.Copy(to, from)
	}
	go pump(client, backend)
	go pump(backend, client)
	<-life.Done()
}
