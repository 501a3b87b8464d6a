package e2e

import (
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/test/internal/await"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/cluster"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/plimsoll"
)

// impatientProxy passes connections on to an address, ends each at a fixed age, and returns its own address.
func impatientProxy(t *testing.T, to string, age time.Duration) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	relay := func(client net.Conn) {
		defer client.Close()
		server, err := net.Dial("tcp", to)
		if err != nil {
			return
		}
		defer server.Close()
		_ = server.SetDeadline(time.Now().Add(age))
		go func() { _, _ = io.Copy(server, client) }()
		_, _ = io.Copy(client, server)
	}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go relay(client)
		}
	}()
	return listener.Addr().String()
}

func TestANodeGoesAlthoughNoStreamLastsAsLongAsItsWait(t *testing.T) {
	t.Parallel()
	c := cluster.New(t, cluster.Options{})
	backend := plimsoll.Serve(t, "--unneeded-after=15s")
	c.Register(t, backend.Machines())
	c.MustApply(t, webDeployment(1, cyclePod))
	plimsoll.Control(t, c, impatientProxy(t, backend.Address, 6*time.Second))

	await.Equal(t, "the cluster", cycleState{Replicas: 1, Ready: 1, Nodes: 1, Instances: 1}, func() cycleState { return readCycleState(t, c, backend) })
	if streams := strings.Count(backend.Log(), "a controller has connected"); streams < 3 {
		t.Errorf("there were only %d streams", streams)
	}
}
