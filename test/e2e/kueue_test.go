//go:build kueue

package e2e

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/plimsoll-autoscaler/plimsoll/test/internal/await"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/cluster"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/kueue"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/plimsoll"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/tool"
)

const kueueQueues = `
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: any}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: all}
spec:
  namespaceSelector: {}
  resourceGroups: [{coveredResources: [nvidia.com/gpu], flavors: [{name: any, resources: [{name: nvidia.com/gpu, nominalQuota: 100}]}]}]
  admissionChecksStrategy: {admissionChecks: [{name: capacity}]}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata: {name: main}
spec: {clusterQueue: all}`

const kueueJob = `
apiVersion: batch/v1
kind: Job
metadata: {name: %s, labels: {kueue.x-k8s.io/queue-name: main}, annotations: {%s}}
spec: {suspend: true, parallelism: %d, template: {spec: {restartPolicy: Never, ` + gpuPod + `}}}`

func TestKueueAdmitsAJobOnlyOnceItsNodesAreReady(t *testing.T) {
	c := cluster.New(t, cluster.Options{})
	kueue.Start(t, c)
	backend := plimsoll.Serve(t)
	c.Register(t, backend.Machines())
	plimsoll.Control(t, c, backend.Address)
	manual, err := os.ReadFile(tool.InRepository("docs/batch.md"))
	if err != nil {
		t.Fatal(err)
	}
	c.MustApply(t, string(regexp.MustCompile("(?s)```yaml\n(.*?)```").FindSubmatch(manual)[1]))
	c.MustApply(t, kueueQueues)
	submit := func(name string, pods int, annotations, state, words string) {
		t.Helper()
		began := time.Now()
		c.MustApply(t, fmt.Sprintf(kueueJob, name, annotations, pods))
		await.Until(t, name+" is "+state, func() error {
			if got := admissionCheck(t, c, name); !strings.HasPrefix(got, state+":") || !strings.Contains(got, words) {
				return fmt.Errorf("its check is %q", got)
			}
			return nil
		})
		t.Logf("after %s, the check of %s is %s", time.Since(began).Round(100*time.Millisecond), name, admissionCheck(t, c, name))
	}

	submit("five", 5, "", "Pending", "gpu is at its maximum of 4")
	wantGPUTarget(t, backend, 0)

	submit("three", 3, "", "Ready", "ready nodes have room")
	if nodes := gpuNodes(t, c); nodes != 3 {
		t.Errorf("the Job is admitted with %d nodes", nodes)
	}
	await.Equal(t, "the number of running pods", 3, func() int { return countRunning(t, c) })

	submit("brief", 2, `provreq.kueue.x-k8s.io/ValidUntilSeconds: "5"`, "Pending", "")
	await.Until(t, "Kueue has taken the quota back", func() error {
		if status := fmt.Sprint(kueueWorkload(t, c, "brief")["status"]); !strings.Contains(status, "it was not provisioned by") || !strings.Contains(status, "Evicted") {
			return fmt.Errorf("its status is %s", status)
		}
		return nil
	})
	wantGPUTarget(t, backend, 3)
}

// kueueWorkload returns that of a Job, or nil.
func kueueWorkload(t *testing.T, c *cluster.Cluster, job string) map[string]any {
	list := &unstructured.UnstructuredList{Object: map[string]any{"apiVersion": "kueue.x-k8s.io/v1beta2", "kind": "WorkloadList"}}
	if err := c.Objects.List(t.Context(), list); err != nil {
		t.Fatal(err)
	}
	for _, workload := range list.Items {
		if workload.GetOwnerReferences()[0].Name == job {
			return workload.Object
		}
	}
	return nil
}

// admissionCheck returns "State: message", or "" while the Job has none.
func admissionCheck(t *testing.T, c *cluster.Cluster, job string) string {
	checks, _, _ := unstructured.NestedSlice(kueueWorkload(t, c, job), "status", "admissionChecks")
	if len(checks) == 0 {
		return ""
	}
	check := checks[0].(map[string]any)
	return fmt.Sprintf("%s: %s", check["state"], check["message"])
}
