package release

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/sim"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/await"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/cluster"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/plimsoll"
)

// Two replicas fill a general node.
const shop = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      terminationGracePeriodSeconds: 600
      nodeSelector: {` + sim.GroupLabel + `: general}
      containers: [{name: web, image: web, resources: {requests: {cpu: "2"}}}]
---
apiVersion: plimsoll.dev/v1alpha1
kind: WorkloadScaler
metadata: {name: web}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  decider: Backend
  minReplicas: 2
  maxReplicas: 6
  metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}}]
  behavior:
    scaleUp: {policies: [{type: Pods, value: 8, periodSeconds: 1}]}
    scaleDown: {stabilizationWindowSeconds: 0}
`

// pair is a cluster with a controller and a backend, which have not been started.
type pair struct {
	t          *testing.T
	cluster    *cluster.Cluster
	backend    *plimsoll.Backend
	controller *plimsoll.Daemon
	// cost is the highest deletion cost given to a pod so far.
	cost int
}

func newPair(t *testing.T) *pair {
	c := cluster.New(t, cluster.Options{Metrics: true, ControllerManagerFlags: []string{"--horizontal-pod-autoscaler-sync-period=1s"}})
	backend := plimsoll.NewBackend(t, "--unneeded-after=2s")
	c.Register(t, backend.Machines())
	return &pair{t: t, cluster: c, backend: backend, controller: plimsoll.NewController(t, c, backend.Address)}
}

func TestEachHalfWorksWithTheOtherHalfOfTheLatestRelease(t *testing.T) {
	released := plimsoll.Released(t)
	t.Parallel()

	t.Run("its backend", func(t *testing.T) {
		p := newPair(t)
		p.backend.Binary = released
		p.grow()
		p.lowerLoad()
		p.wantShrunkByOneEviction()
	})
	t.Run("its controller, which is then upgraded in the middle of a drain", func(t *testing.T) {
		p := newPair(t)
		p.controller.Binary = released
		p.grow()
		p.lowerLoad()
		p.wantShrunkByOneEviction()

		p.raiseLoad()
		p.slowSurvivors()
		p.lowerLoad()
		evicted := p.awaitEviction()
		p.controller.Binary = ""
		p.controller.Start()
		if err := p.cluster.Objects.Delete(t.Context(), evicted, client.GracePeriodSeconds(0)); err != nil {
			t.Fatal(err)
		}
		p.settle("the idle cluster", state{Ready: 2, Nodes: 1, Instances: 1})
		if strings.Contains(p.backend.Log(), "OUTCOME_RESULT_VETOED") {
			t.Error("a step was vetoed")
		}
	})
}

func (p *pair) grow() {
	p.backend.Start()
	p.cluster.MustApply(p.t, shop)
	p.controller.Start()
	p.raiseLoad()
}

func (p *pair) raiseLoad() {
	p.cluster.Metrics.SetLoad("default", "app=web", cluster.Usage{CPU: "12"})
	p.settle("the cluster under load", state{Ready: 6, Nodes: 3, Instances: 3})
}

// survivors returns a pod of each of two nodes.
func (p *pair) survivors() []*corev1.Pod {
	pods := p.pods()
	other := slices.IndexFunc(pods, func(pod corev1.Pod) bool { return pod.Spec.NodeName != pods[0].Spec.NodeName })
	return []*corev1.Pod{&pods[0], &pods[other]}
}

func (p *pair) annotate(pods []*corev1.Pod, key, value string) {
	patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, key, value))
	for _, pod := range pods {
		if err := p.cluster.Objects.Patch(p.t.Context(), pod, patch); err != nil {
			p.t.Fatal(err)
		}
	}
}

// slowSurvivors makes the coming drain last until the test ends it.
func (p *pair) slowSurvivors() {
	p.annotate(p.survivors(), cluster.StopDelayAnnotation, (2 * await.Patience).String())
}

// lowerLoad leaves two replicas on two nodes, so that reaching one node takes an eviction.
func (p *pair) lowerLoad() {
	p.cost++
	p.annotate(p.survivors(), corev1.PodDeletionCost, fmt.Sprint(p.cost))
	p.cluster.Metrics.SetLoad("default", "app=web", cluster.Usage{CPU: "1"})
}

func (p *pair) wantShrunkByOneEviction() {
	p.settle("the idle cluster", state{Ready: 2, Nodes: 1, Instances: 1})
	if evicted := p.cluster.Kubelets.Evicted(); len(evicted) != 1 {
		p.t.Errorf("evicted %v, want one replica", evicted)
	}
}

func (p *pair) awaitEviction() (evicted *corev1.Pod) {
	await.Until(p.t, "a pod is being evicted", func() error {
		for _, pod := range p.pods() {
			if pod.DeletionTimestamp != nil && pod.Annotations[cluster.StopDelayAnnotation] != "" {
				evicted = &pod
				return nil
			}
		}
		return errors.New("none is")
	})
	return evicted
}

func (p *pair) pods() []corev1.Pod {
	var pods corev1.PodList
	if err := p.cluster.Objects.List(p.t.Context(), &pods, client.MatchingLabels{"app": "web"}); err != nil {
		p.t.Fatal(err)
	}
	return pods.Items
}

type state struct{ Ready, Nodes, Tainted, Instances int }

func (p *pair) settle(what string, want state) {
	p.t.Helper()
	await.Equal(p.t, what, want, func() state {
		ctx, objects := p.t.Context(), p.cluster.Objects
		var web appsv1.Deployment
		var nodes corev1.NodeList
		listed, err := p.backend.Client.ListNodeGroups(ctx, &plimsollv1.ListNodeGroupsRequest{})
		if err := errors.Join(err, objects.Get(ctx, client.ObjectKey{Namespace: "default", Name: "web"}, &web), objects.List(ctx, &nodes)); err != nil {
			p.t.Fatal(err)
		}
		got := state{Ready: int(web.Status.ReadyReplicas), Nodes: len(nodes.Items)}
		for _, node := range nodes.Items {
			got.Tainted += min(1, len(node.Spec.Taints))
		}
		for _, group := range listed.GetGroups() {
			got.Instances += len(group.GetInstances())
		}
		return got
	})
}
