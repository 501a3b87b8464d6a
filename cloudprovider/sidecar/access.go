package sidecar

import (
	"context"
	"crypto/subtle"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"strings"
	"syscall"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/plimsoll-autoscaler/plimsoll/internal/reload"
)

// access says who can reach the API. Whoever can may delete machines that have not been drained.
type access struct {
	address                  string
	insecure                 bool
	certificateFile, keyFile string
	tokenFile                string
}

// guards returns the options that keep strangers out. Their files are read again when they change.
func (a access) guards() ([]grpc.ServerOption, error) {
	switch {
	case a.insecure && a.certificateFile+a.keyFile+a.tokenFile != "":
		return nil, usageError{errors.New("--insecure excludes --tls-cert, --tls-key and --token-file")}
	case a.insecure:
		return nil, nil
	case a.certificateFile == "" || a.keyFile == "" || a.tokenFile == "":
		return nil, usageError{errors.New("refusing to serve without credentials: give --tls-cert, --tls-key and --token-file, or --insecure on loopback or a Unix socket")}
	}
	pair, err := reload.KeyPair(a.certificateFile, a.keyFile)
	if err != nil {
		return nil, fmt.Errorf("--tls-cert and --tls-key: %w", err)
	}
	token, err := reload.Token(a.tokenFile)
	if err != nil {
		return nil, fmt.Errorf("--token-file: %w", err)
	}
	certificate := func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		lastGood, _ := pair.Get(time.Now())
		return lastGood, nil
	}
	admit := func(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
		lastGood, _ := token.Get(time.Now())
		sent := strings.Join(metadata.ValueFromIncomingContext(ctx, "authorization"), ",")
		if subtle.ConstantTimeCompare([]byte(sent), []byte("Bearer "+lastGood)) != 1 {
			return nil, status.Error(codes.Unauthenticated, "the token is not the one in the provider's --token-file")
		}
		return handle(ctx, request)
	}
	return []grpc.ServerOption{
		grpc.Creds(credentials.NewTLS(&tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: certificate})),
		grpc.ChainUnaryInterceptor(admit),
	}, nil
}

func (a access) listen() (net.Listener, error) {
	if path, local := strings.CutPrefix(a.address, "unix:"); local {
		removeDeadSocket(path)
		return net.Listen("unix", path)
	}
	address, err := net.ResolveTCPAddr("tcp", a.address)
	if err != nil {
		return nil, usageError{err}
	}
	if a.insecure && !address.IP.IsLoopback() {
		return nil, usageError{fmt.Errorf("%q is not on loopback, so it needs --tls-cert, --tls-key and --token-file in place of --insecure", a.address)}
	}
	return net.ListenTCP("tcp", address)
}

// removeDeadSocket clears away what a killed run left, and nothing else.
func removeDeadSocket(path string) {
	if info, err := os.Lstat(path); err != nil || info.Mode().Type() != fs.ModeSocket {
		return
	}
	conn, err := net.Dial("unix", path)
	if err == nil {
		_ = conn.Close()
	}
	if errors.Is(err, syscall.ECONNREFUSED) {
		_ = os.Remove(path)
	}
}
