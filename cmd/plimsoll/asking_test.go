package main

import (
	"context"
	"io"
	"log"
	"net"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/grpc"

	"github.com/plimsoll-autoscaler/plimsoll/internal/wire"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

type commandResult struct {
	stdout, stderr string
	code           int
}

func runCommandLine(t *testing.T, stdin, line string) commandResult {
	t.Helper()
	var stdout, stderr strings.Builder
	root := newRootCommand()
	root.SetArgs(strings.Fields(line))
	root.SetIn(strings.NewReader(stdin))
	root.SetOut(&stdout)
	root.SetErr(&stderr)
	code := execute(t.Context(), root)
	return commandResult{stdout.String(), stderr.String(), code}
}

// cannedPlans knows one group and no pod.
type cannedPlans struct {
	plimsollv1.UnimplementedAutoscalerServiceServer
}

func (cannedPlans) GetPlan(_ context.Context, request *plimsollv1.GetPlanRequest) (*plimsollv1.GetPlanResponse, error) {
	if request.GetPod() != "" {
		return nil, wire.Errorf(wire.SubjectNotFound, "no pod %s\x1b[2J", request.GetPod())
	}
	return &plimsollv1.GetPlanResponse{
		Report:   &plimsollv1.Report{Groups: []*plimsollv1.GroupReport{{Id: "general", TargetSize: 2, PlannedSize: 2}}},
		Snapshot: &plimsollv1.Snapshot{Version: 1},
	}, nil
}

func servePlans(t *testing.T, plans plimsollv1.AutoscalerServiceServer) (address string) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	backend := grpc.NewServer()
	plimsollv1.RegisterAutoscalerServiceServer(backend, plans)
	go func() { _ = backend.Serve(listener) }()
	t.Cleanup(backend.Stop)
	return listener.Addr().String()
}

func TestAMistakeGetsOneClearLineAndItsExitCode(t *testing.T) {
	backend := servePlans(t, cannedPlans{})
	secure := httptest.NewUnstartedServer(nil)
	secure.Config.ErrorLog, secure.EnableHTTP2 = log.New(io.Discard, "", 0), true
	secure.StartTLS()
	t.Cleanup(secure.Close)
	web := httptest.NewServer(nil)
	t.Cleanup(web.Close)
	absent := "unix:" + filepath.Join(t.TempDir(), "absent")

	for _, c := range []struct {
		line, want string
		code       int
	}{
		{"stats --insecure", `did you mean "status"?`, exitUsage},
		{"status --insecur", "did you mean --insecure?", exitUsage},
		{"status -o xml", "choose text, json or yaml", exitUsage},
		{"status --backend nowhere", "is not host:port", exitUsage},
		{"explain pdo x", `did you mean "pod"?`, exitUsage},
		{"history pod x", `is not "node NAME" or "group ID"`, exitUsage},
		{"history --since -1h", "--since must be above zero", exitUsage},
		{"status --context other --backend " + backend, "exclude --backend", exitUsage},
		{"status --kubeconfig " + os.DevNull, "names no cluster", exitFailure},
		{"explain pod", "name one pod", exitUsage},
		{"explain pod a/b/c", "is not NAME or NAMESPACE/NAME", exitUsage},
		{"status --insecure --backend " + absent, "nothing listens there", exitFailure},
		{"status --backend " + backend, "add --insecure", exitFailure},
		{"status --backend " + secure.Listener.Addr().String(), "check --tls-ca", exitFailure},
		{"status --insecure --backend " + secure.Listener.Addr().String(), "leave out --insecure", exitFailure},
		{"status --insecure --backend " + web.Listener.Addr().String(), "--listen", exitFailure},
		{"explain pod x -n shop --insecure --backend " + backend, `no pod shop/x\x1b[2J`, exitFailure},
	} {
		t.Run(c.want, func(t *testing.T) {
			t.Parallel()
			got := runCommandLine(t, "", c.line)
			if got.code != c.code || got.stdout != "" || strings.Count(got.stderr, "\n") != 1 || !strings.Contains(got.stderr, c.want) {
				t.Errorf("plimsoll %s: %+v", c.line, got)
			}
		})
	}
}

func TestAnswersHaveNoColourOffATerminal(t *testing.T) {
	flags := " --insecure --backend " + servePlans(t, cannedPlans{})
	for line, want := range map[string]string{
		"status" + flags:                           "GROUP",
		"status -o json" + flags:                   `"targetSize": 2`,
		"status -o yaml" + flags:                   "- id: general\n",
		"explain group general" + flags:            "Group general has a size of 2.",
		"snapshot" + flags:                         `"version": 1`,
		"__complete explain group" + flags + " ge": "general\n",
		"completion zsh":                           "#compdef plimsoll",
	} {
		if got := runCommandLine(t, "", line); got.code != 0 || !strings.Contains(got.stdout, want) || strings.Contains(got.stdout+got.stderr, "\x1b") {
			t.Errorf("plimsoll %s: %+v", line, got)
		}
	}
}

func TestPlanPricesManifestsAndFlagsWhatFitsNowhere(t *testing.T) {
	const (
		example = "../../examples/what-if"
		giant   = `{apiVersion: v1, kind: Pod, metadata: {name: giant}, spec: {containers: [{name: app, resources: {requests: {cpu: 60}}}]}}`
	)
	settings := filepath.Join(t.TempDir(), "config.yaml")
	if err := os.WriteFile(settings, []byte("{providers: [{type: sim}], planning: {groups: [{match: large, hourlyPrice: 0.5}]}}"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		stdin, line, want string
		code              int
	}{
		{"", "plan " + example, "2 nodes would be ordered, for 0.90 an hour.", 0},
		{"", "plan -f " + example + "/shop.yaml --config " + settings, "2 nodes would be ordered, for 0.70 an hour.", 0},
		{giant, "plan - -n ml " + example, "No node for 1 pod (ml/giant)", exitBlocked},
		{giant, "plan -", "no node groups are known", exitFailure},
		{"", "plan", "name a file", exitUsage},
		{"", "explain workload db --snapshot " + example, "StatefulSet/shop/db asks for 1 replica", 0},
	} {
		if got := runCommandLine(t, c.stdin, c.line); got.code != c.code || !strings.Contains(got.stdout+got.stderr, c.want) {
			t.Errorf("plimsoll %s: %+v", c.line, got)
		}
	}
}

func TestAFailedSnapshotLeavesTheEarlierFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "cluster.json")
	line := "snapshot " + path + " --backend " + servePlans(t, cannedPlans{})
	saved, failed := runCommandLine(t, "", line+" --insecure"), runCommandLine(t, "", line)
	if data, err := os.ReadFile(path); saved.code != 0 || failed.code != exitFailure || !strings.Contains(string(data), `"version": 1`) {
		t.Errorf("%+v, then %+v, left %q (%v)", saved, failed, data, err)
	}
}

func TestWatchPrintsChangesAndWaitsOutFailures(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		nodes := []int32{1, 1, 0, 0, 2, 2, 3}
		var calls atomic.Int32
		source := &planSource{getPlan: func(context.Context, *plimsollv1.GetPlanRequest) (*plimsollv1.GetPlanResponse, error) {
			n := nodes[min(int(calls.Add(1)), len(nodes))-1]
			if n == 0 {
				return nil, io.ErrUnexpectedEOF
			}
			return &plimsollv1.GetPlanResponse{Report: &plimsollv1.Report{Totals: &plimsollv1.Totals{Nodes: n}}}, nil
		}}
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		var output strings.Builder
		cmd := &cobra.Command{}
		cmd.SetContext(ctx)
		cmd.SetOut(&output)
		cmd.SetErr(&output)
		err := watchStatus(cmd, source, outputYAML)
		status := func(n string) string { return "---\nreport:\n  totals:\n    nodes: " + n + "\n" }
		if want := status("1") + "plimsoll: unexpected EOF\n" + status("2") + status("3"); err != nil || output.String() != want {
			t.Errorf("got %q (%v), want %q", output.String(), err, want)
		}
	})
}

func TestEveryCommandHasAnExampleThatParses(t *testing.T) {
	var visit func(*cobra.Command)
	visit = func(cmd *cobra.Command) {
		if cmd.Short == "" || !strings.Contains(cmd.Example, cmd.CommandPath()) {
			t.Errorf("%s needs a summary and an example", cmd.CommandPath())
		}
		for line := range strings.Lines(strings.ReplaceAll(cmd.Example, "\\\n", " ")) {
			for step := range strings.SplitSeq(line, "|") {
				if words := strings.Fields(step); len(words) > 0 && words[0] == "plimsoll" {
					if example, args, err := newRootCommand().Find(words[1:]); err != nil || example.ParseFlags(args) != nil {
						t.Errorf("this example does not parse: %s", step)
					}
				}
			}
		}
		for _, sub := range cmd.Commands() {
			visit(sub)
		}
	}
	visit(newRootCommand())
}
