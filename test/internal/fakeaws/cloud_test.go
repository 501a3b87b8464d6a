package fakeaws

import (
	"fmt"
	"io"
	"net"
	"net/http/httptest"
	"testing"
)

func TestARequestThatIsCutShortIsNoCall(t *testing.T) {
	cloud := &Cloud{t: t, calls: map[string]int{}}
	server := httptest.NewServer(cloud)
	defer server.Close()
	conn, err := net.DialTCP("tcp", nil, server.Listener.Addr().(*net.TCPAddr))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	const head = "POST / HTTP/1.1\r\nHost: cloud\r\nContent-Length: 100\r\nAuthorization: Credential=%s/20260101/region/ec2/\r\n\r\n"
	if _, err := fmt.Fprintf(conn, head, AccessKey); err != nil {
		t.Fatal(err)
	}
	if err := conn.CloseWrite(); err != nil {
		t.Fatal(err)
	}
	if reply, _ := io.ReadAll(conn); len(reply) > 0 || len(cloud.Calls()) > 0 {
		t.Errorf("the cloud counted %v, and answered %q", cloud.Calls(), reply)
	}
}
