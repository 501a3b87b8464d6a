package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// keptDump has three nodes in two pools. Each has a small pod with no controller.
func keptDump() string {
	var documents []string
	for i, pool := range []string{"workers", "workers", `gpu`} {
		documents = append(documents, fmt.Sprintf(`apiVersion: v1
kind: Node
metadata: {name: n%[1]d, uid: n%[1]d, labels: {eks.amazonaws.com/nodegroup: %[2]s, node.kubernetes.io/instance-type: %[2]s.large}}
status: {allocatable: {cpu: "4", memory: 16Gi, pods: "110"}, conditions: [{type: Ready, status: "True"}]}
---
apiVersion: v1
kind: Pod
metadata: {name: p%[1]d, namespace: %[2]s, uid: p%[1]d}
spec: {nodeName: n%[1]d, containers: [{name: app, resources: {requests: {cpu: 100m}}}]}
status: {phase: Running}
`, i, pool))
	}
	return strings.Join(documents, "---\n")
}

func TestThePriceFileThatSavingsPrintsIsAccepted(t *testing.T) {
	wantSaid := func(line string, code int, says ...string) string {
		t.Helper()
		got := runCommandLine(t, keptDump(), line)
		for _, words := range says {
			if got.code != code || !strings.Contains(got.stdout+got.stderr, words) {
				t.Fatalf("%s: want %q and exit code %d, got %+v", line, words, code, got)
			}
		}
		return got.stdout
	}
	blank := wantSaid("savings - --print-prices", 0, "# 2 nodes of workers.large")
	wantSaid("savings -", 0, "No group has a price", "1. 2 nodes, kept by pods of no workload in workers", blank)

	file := filepath.Join(t.TempDir(), "prices.yaml")
	fill := func(prices ...string) {
		text := blank
		for _, price := range prices {
			text = strings.Replace(text, "hourlyPrice: \n", "hourlyPrice: "+price+"\n", 1)
		}
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	fill()
	wantSaid("savings - --prices "+file, exitFailure, "fill in an hourlyPrice")
	fill("3")
	wantSaid("savings - --prices "+file, 0, "costs 3.00 an hour (without 2 unpriced nodes)", `match: "workers"`)
	fill("3", "0.25")
	for _, flag := range []string{"--prices", "--config"} {
		wantSaid("savings - --nodes "+flag+" "+file, 0, "costs 3.50 an hour. It could cost 0.25.",
			"1. 1 node, 3.00 an hour, kept by pods of no workload in gpu", "add up to more than the total", "pod workers/p1 has no controller")
	}
	wantSaid("savings - --insecure", exitUsage, "--insecure is for asking a backend")
	wantSaid("savings --config "+file, exitUsage, "need a PATH")
}

// emptyPlans knows no view.
type emptyPlans struct {
	plimsollv1.UnimplementedAutoscalerServiceServer
}

func (emptyPlans) GetPlan(context.Context, *plimsollv1.GetPlanRequest) (*plimsollv1.GetPlanResponse, error) {
	return &plimsollv1.GetPlanResponse{}, nil
}

func TestPricesNeedTheBackendsSnapshot(t *testing.T) {
	prices := writeConfig(t, "planning: {groups: [{match: general, hourlyPrice: 1}]}")
	got := runCommandLine(t, "", "savings --insecure --prices "+prices+" --backend "+servePlans(t, emptyPlans{}))
	if got.code != exitFailure || !strings.Contains(got.stderr, "sent no snapshot") {
		t.Errorf("got %+v", got)
	}
}
