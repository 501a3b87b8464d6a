package scheduler

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plimsoll-autoscaler/plimsoll/test/internal/cluster"
)

// Post filters change the cluster: they preempt pods and take back devices. With none at all, though, 1.37 clears
// the nomination of a pod that it cannot place. So preemption stays on, and no pod is allowed to use it.
const schedulerConfig = `
percentageOfNodesToScore: 100
podInitialBackoffSeconds: 3600
podMaxBackoffSeconds: 3600
profiles:
- schedulerName: default-scheduler
  plugins: {postFilter: {disabled: [{name: "*"}], enabled: [{name: DefaultPreemption}]}}
extenders:
- {urlPrefix: %q, filterVerb: filter, nodeCacheCapable: true, httpTimeout: 1m}
`

// lastPod fits any node that has a free pod slot, and comes last in the scheduler's queue.
const lastPod = `
apiVersion: v1
kind: Pod
metadata: {name: last}
spec: {priority: -1000, tolerations: [{operator: Exists}], containers: [{name: main, image: none}]}
`

// askScheduler returns, by pod name, the nodes that pass kube-scheduler's filters. A pod that is not
// listed fits nowhere. The answers come from an extender that notes the nodes and refuses them all,
// so nothing is ever bound.
//
// The scheduler is started afresh, since it then schedules nothing until it has read the whole world.
func askScheduler(ctx context.Context, c *cluster.Cluster) (map[string][]string, error) {
	extender := &extender{feasible: map[string][]string{}}
	server := httptest.NewServer(extender)
	defer server.Close()
	if err := c.Apply(ctx, lastPod); err != nil {
		return nil, err
	}
	if err := c.StartScheduler(ctx, fmt.Sprintf(schedulerConfig, server.URL), featureGates()); err != nil {
		return nil, err
	}
	defer c.StopScheduler()
	return extender.feasible, c.WaitFor(ctx, func() error {
		extender.mu.Lock()
		defer extender.mu.Unlock()
		if extender.feasible["last"] == nil {
			return errors.New("the scheduler has not reached the last pod")
		}
		return nil
	})
}

type extender struct {
	mu       sync.Mutex
	feasible map[string][]string
}

func (e *extender) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var call struct {
		Pod       struct{ Metadata metav1.ObjectMeta }
		NodeNames []string
	}
	if err := json.NewDecoder(r.Body).Decode(&call); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	slices.Sort(call.NodeNames)
	e.mu.Lock()
	e.feasible[call.Pod.Metadata.Name] = call.NodeNames
	e.mu.Unlock()
	fmt.Fprint(w, `{"NodeNames": []}`)
}

// schedulerWords returns the reason and message of the scheduler's verdict on a pod.
func schedulerWords(pod *corev1.Pod) (reason, message string) {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled {
			return condition.Reason, condition.Message
		}
	}
	return "", "the pod never entered the queue"
}
