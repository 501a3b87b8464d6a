package sidecar_test

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/client"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/providertest"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/remote"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/sidecar"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/sim"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

func program(provider cloudprovider.Provider) sidecar.Program {
	return sidecar.Program{
		Name:  "mine",
		Flags: func(flags *flag.FlagSet) { flags.Int("zones", 1, "") },
		Open:  func(context.Context, *slog.Logger) (cloudprovider.Provider, error) { return provider, nil },
	}
}

func cloud() *sim.Provider {
	return sim.New(sim.Config{Groups: []sim.Group{{ID: "a", MaxSize: 5}, {ID: "b", MaxSize: 5}}})
}

// output is a log that can be read while it is written.
type output struct {
	mu   sync.Mutex
	text strings.Builder
}

func (o *output) Write(data []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(data)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

// serve returns the addresses of the API and of the metrics, and the log.
func serve(t *testing.T, provider cloudprovider.Provider, flags ...string) (api, web string, log *output) {
	t.Helper()
	log = &output{}
	ended := make(chan int, 1)
	args := append([]string{"serve", "--listen=127.0.0.1:0", "--http-listen=127.0.0.1:0"}, flags...)
	go func() { ended <- program(provider).Run(t.Context(), args, log, log) }()
	for {
		if found := regexp.MustCompile(`address=(\S+)`).FindAllStringSubmatch(log.String(), 2); len(found) == 2 {
			t.Cleanup(func() {
				if code := <-ended; code != 0 {
					t.Errorf("exit code %d: %s", code, log)
				}
			})
			return found[1][1], found[0][1], log
		}
		select {
		case <-ended:
			t.Fatalf("it did not start: %s", log)
		case <-time.After(10 * time.Millisecond):
		}
	}
}

func connect(t *testing.T, address string, options ...client.Option) *client.Client {
	t.Helper()
	c, err := client.New(address, options...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = c.Close() })
	return c
}

func write(t *testing.T, content []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestAProviderConformsBehindTLSAndAToken(t *testing.T) {
	donor := httptest.NewTLSServer(nil)
	donor.Close()
	key, err := x509.MarshalPKCS8PrivateKey(donor.TLS.Certificates[0].PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	certificateFile := write(t, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: donor.Certificate().Raw}))
	keyFile, tokenFile := write(t, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})), write(t, []byte("s3cret\r\n"))
	api, web, log := serve(t, cloud(), "--tls-cert", certificateFile, "--tls-key", keyFile, "--token-file", tokenFile)

	for _, token := range []string{"", write(t, []byte("other"))} {
		stranger := remote.NewGRPC(connect(t, api, client.WithCA(certificateFile), client.WithTokenFile(token)).Conn(), time.Minute)
		if err := stranger.Delete(t.Context(), "a", "a-1"); !errors.Is(err, cloudprovider.ErrMisconfigured) {
			t.Errorf("without the token: %v", err)
		}
	}
	backend := connect(t, api, client.WithCA(certificateFile), client.WithTokenFile(tokenFile))
	providertest.Run(t, remote.NewGRPC(backend.Conn(), time.Minute), providertest.Options{Group: "a"})

	if text := log.String(); !strings.Contains(text, `msg="resize accepted" group=a from=0 to=1`) || strings.Contains(text, "s3cret") {
		t.Errorf("the log is %s", text)
	}
	for path, want := range map[string]string{"/healthz": "ok", "/metrics": `grpc_server_handled_total{grpc_code="Unauthenticated",grpc_method="DeleteNode"`} {
		response, err := http.Get("http://" + web + path)
		if err != nil {
			t.Fatal(err)
		}
		body, _ := io.ReadAll(response.Body)
		if _ = response.Body.Close(); !strings.Contains(string(body), want) {
			t.Errorf("%s lacks %s", path, want)
		}
	}
}

func TestWhatOnlyABackendCanJudgeChangesNothing(t *testing.T) {
	provider := cloud()
	api, _, _ := serve(t, provider, "--insecure")
	c, ctx := connect(t, api, client.WithInsecure()), t.Context()
	if _, err := c.ScaleNodeGroup(ctx, &plimsollv1.ScaleNodeGroupRequest{GroupId: "a", TargetSize: new(int32(1))}); err != nil {
		t.Fatal(err)
	}
	before, _ := provider.NodeGroups(ctx)
	for _, request := range []*plimsollv1.ScaleNodeGroupRequest{
		{GroupId: "a"},
		{GroupId: "a", TargetSize: new(int32(2)), Execution: plimsollv1.Execution_EXECUTION_DRY_RUN},
		{GroupId: "a", TargetSize: new(int32(2)), ExpectedRevision: new("0")},
		{GroupId: "a", TargetSize: new(int32(2)), ExpectedRevision: new("another's")},
	} {
		if _, err := c.ScaleNodeGroup(ctx, request); err == nil {
			t.Errorf("%v was accepted", request)
		}
	}
	for _, request := range []*plimsollv1.DeleteNodeRequest{
		{},
		{DrainCheck: plimsollv1.DrainCheck_DRAIN_CHECK_FORCE, Execution: plimsollv1.Execution_EXECUTION_DRY_RUN},
	} {
		request.GroupId, request.InstanceId = "a", before[0].Instances[0].ID
		if _, err := c.DeleteNode(ctx, request); err == nil {
			t.Errorf("%v was accepted", request)
		}
	}
	if after, _ := provider.NodeGroups(ctx); after[0].TargetSize != 1 {
		t.Errorf("the target became %d", after[0].TargetSize)
	}
}

func TestOnlyADeadSocketIsTakenOver(t *testing.T) {
	t.Chdir(t.TempDir())
	dead, err := net.ListenUnix("unix", &net.UnixAddr{Name: "socket"})
	if err != nil {
		t.Fatal(err)
	}
	dead.SetUnlinkOnClose(false)
	_ = dead.Close()
	serve(t, cloud(), "--insecure", "--listen=unix:socket")
	for _, taken := range []string{"socket", write(t, []byte("data"))} {
		code := program(cloud()).Run(t.Context(), []string{"serve", "--insecure", "--http-listen=", "--listen=unix:" + taken}, io.Discard, io.Discard)
		if _, err := os.Stat(taken); code != 1 || err != nil {
			t.Errorf("on %s: exit code %d, and %v", taken, code, err)
		}
	}
	if _, err := connect(t, "unix:socket", client.WithInsecure()).ListNodeGroups(t.Context(), &plimsollv1.ListNodeGroupsRequest{}); err != nil {
		t.Error(err)
	}
}

func TestWrongCommandLinesNameTheCause(t *testing.T) {
	for line, want := range map[string]string{
		"serve":                              "refusing to serve without credentials",
		"serve --insecure --token-file=x":    "--insecure excludes",
		"serve --insecure --listen=:0":       `":0" is not on loopback`,
		"serve --insecure --listen=9092":     "missing port",
		"serve --insecure --log-format=yaml": "--log-format",
		"serve --insecure --log-level=loud":  "--log-level",
		"check --zones=many":                 "--zones",
		"sevre":                              "unknown command",
	} {
		var stderr strings.Builder
		if code := program(cloud()).Run(t.Context(), strings.Fields(line), io.Discard, &stderr); code != 2 || !strings.Contains(stderr.String(), want) {
			t.Errorf("%s: exit code %d and %q, want 2 and %q", line, code, stderr.String(), want)
		}
	}
}

type selfChecking struct{ cloudprovider.Provider }

func (selfChecking) Check(_ context.Context, report func(string, error)) {
	report("read", nil)
	report("write", errors.New("denied\n\x1bby a policy"))
	report("delete", fmt.Errorf("no dry run: %w", errors.ErrUnsupported))
}

func TestCheckPrintsALineForEachThingTried(t *testing.T) {
	for _, test := range []struct {
		provider cloudprovider.Provider
		code     int
		want     string
	}{
		{cloud(), 0, "ok    list the groups\nok    group a\nok    group b\n"},
		{selfChecking{}, 1, "ok    read\nFAIL  write: denied by a policy\nnote  delete: no dry run: unsupported operation\n"},
	} {
		var stdout strings.Builder
		if code := program(test.provider).Run(t.Context(), []string{"check"}, &stdout, io.Discard); code != test.code || stdout.String() != test.want {
			t.Errorf("exit code %d and\n%s\nwant %d and\n%s", code, stdout.String(), test.code, test.want)
		}
	}
}

func TestACatalogueConformsAndTravelsOnce(t *testing.T) {
	var types []sim.InstanceType
	for i := range 1000 {
		types = append(types, sim.InstanceType{Name: fmt.Sprint("type-", i), CPU: "2", Memory: "8Gi", HourlyPrice: float64(i + 1)})
	}
	offerings := sim.Offerings(types, strings.Fields("a b c d e"), []string{cloudprovider.OnDemand, cloudprovider.Spot})
	cloud := sim.New(sim.Config{Groups: []sim.Group{{ID: "any", MaxSize: 5, Catalogue: cloudprovider.NewCatalogue(offerings)}}})
	address, _, _ := serve(t, cloud, "--insecure")
	conn := connect(t, address, client.WithInsecure())
	provider := remote.NewGRPC(conn.Conn(), time.Minute)
	providertest.Run(t, provider, providertest.Options{Group: "any"})

	read := func() *cloudprovider.Catalogue {
		groups, err := provider.NodeGroups(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		return groups[0].Catalogue
	}
	if first := read(); len(first.Offerings) != 10_000 || read() != first {
		t.Errorf("got %d offerings, or got them twice", len(first.Offerings))
	}
	for _, count := range []int{0, 2} {
		if err := cloud.SetCatalogue("any", &cloudprovider.Catalogue{Offerings: offerings[:count]}); err != nil {
			t.Fatal(err)
		}
		if got := read(); got == nil || len(got.Offerings) != count {
			t.Errorf("got %v, want %d offerings", got, count)
		}
	}

	err := errors.Join(cloud.SetStock("any", offerings[0].ID, 1), provider.Launch(t.Context(), cloudprovider.LaunchRequest{
		Group: "any", To: 2, Launches: []cloudprovider.Launch{{Count: 2, Offerings: []string{offerings[0].ID}}},
	}))
	if !errors.Is(err, cloudprovider.ErrPartial) {
		t.Errorf("a launch that half came ended in %v", err)
	}
}
