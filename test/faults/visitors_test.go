package faults

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/plimsoll-autoscaler/plimsoll/test/internal/await"
)

// Visitors are workloads that come for one fault. Their pods fit in what the load leaves of a node.
const visitorLabel = "visitor"

// visitor takes the kind's API version and name, the visitor's name, more of the spec, the CPU request and more of the pod's spec.
const visitor = `
apiVersion: %s
kind: %s
metadata: {name: %[3]s, labels: {visitor: %[3]s}}
spec:
  %[4]s
  template:
    metadata: {labels: {visitor: %[3]s}}
    spec:
      containers: [{name: main, image: app, resources: {requests: {cpu: %[5]s}}}]
      %[6]s
`

func (r *rig) deploy(kind, name string, replicas int, spec, cpu, podSpec string) {
	spec = fmt.Sprintf("replicas: %d\n  selector: {matchLabels: {visitor: %s}}\n  %s", replicas, name, spec)
	r.cluster.MustApply(r.t, fmt.Sprintf(visitor, "apps/v1", kind, name, spec, cpu, podSpec))
}

// dismiss deletes the visitors of a kind. The cluster is not settled until their pods have gone.
func (r *rig) dismiss(kind client.Object) {
	r.must(r.cluster.Objects.DeleteAllOf(r.t.Context(), kind, client.InNamespace(corev1.NamespaceDefault),
		client.HasLabels{visitorLabel}, client.PropagationPolicy(metav1.DeletePropagationBackground)))
}

func (r *rig) awaitVisitors(count int) {
	r.t.Helper()
	r.await(fmt.Sprint(count, " visiting pods run"), func() error {
		var pods corev1.PodList
		err := r.cluster.Objects.List(r.t.Context(), &pods, client.HasLabels{visitorLabel}, client.MatchingFields{"status.phase": string(corev1.PodRunning)})
		if len(pods.Items) != count {
			return errors.Join(err, fmt.Errorf("%d do", len(pods.Items)))
		}
		return nil
	})
}

// needZone asks for the zone that the cloud fills last, so that both groups may have to grow to their maximums.
func needZone(r *rig) func() {
	r.cloud.allow(maxNodes)
	return func() {
		r.awaitSize()
		r.deploy("Deployment", "zonal", 1, "", "100m", fmt.Sprintf("nodeSelector: {%s: %s}", corev1.LabelTopologyZone, r.rarestZone()))
		r.awaitVisitors(1)
		r.dismiss(&appsv1.Deployment{})
	}
}

func (r *rig) rarestZone() string {
	var nodes corev1.NodeList
	r.must(r.cluster.Objects.List(r.t.Context(), &nodes))
	counts := map[string]int{}
	for _, node := range nodes.Items {
		counts[node.Labels[corev1.LabelTopologyZone]]++
	}
	return slices.MinFunc(zones, func(a, b string) int { return counts[a] - counts[b] })
}

// stickStatefulSet's first pod never becomes available. Nodes may be bought for the others, and must go again.
func stickStatefulSet(r *rig) func() {
	r.cloud.allow(maxNodes)
	r.deploy("StatefulSet", "stuck", 30, "minReadySeconds: 86400\n  serviceName: stuck", "300m", "")
	r.awaitVisitors(1)
	return func() {
		r.awaitSize()
		r.dismiss(&appsv1.StatefulSet{})
	}
}

func refusePods(r *rig) func() {
	r.deploy("Deployment", "refused", 8, "", "1800m", "priorityClassName: absent")
	return func() {
		r.awaitSize()
		r.dismiss(&appsv1.Deployment{})
	}
}

const webhook = `
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: shrink}
webhooks:
  - name: shrink.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    objectSelector: {matchLabels: {visitor: shrunk}}
    rules: [{operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}]
    clientConfig: {url: %q, caBundle: %s}
`

// shrinkPods has a template that would need four more nodes, and pods that need none.
func shrinkPods(r *rig) func() {
	server := httptest.NewTLSServer(http.HandlerFunc(lowerRequest))
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	r.cluster.MustApply(r.t, fmt.Sprintf(webhook, server.URL, base64.StdEncoding.EncodeToString(authority)))
	r.await("the webhook is in force", func() error {
		probe := &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: corev1.NamespaceDefault, Name: "probe", Labels: map[string]string{visitorLabel: "shrunk"}},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "app"}}},
		}
		if err := r.cluster.Objects.Create(r.t.Context(), probe, client.DryRunAll); err != nil || probe.Spec.Containers[0].Resources.Requests.Cpu().IsZero() {
			return errors.Join(err, errors.New("a pod passes unchanged"))
		}
		return nil
	})
	r.deploy("Deployment", "shrunk", 8, "", "1800m", "")
	r.awaitVisitors(8)
	return func() {
		defer server.Close()
		r.awaitSize()
		r.dismiss(&appsv1.Deployment{})
	}
}

func lowerRequest(w http.ResponseWriter, request *http.Request) {
	var review admissionv1.AdmissionReview
	if err := json.NewDecoder(request.Body).Decode(&review); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	review.Response = &admissionv1.AdmissionResponse{
		UID: review.Request.UID, Allowed: true, PatchType: new(admissionv1.PatchTypeJSONPatch),
		Patch: []byte(`[{"op":"add","path":"/spec/containers/0/resources","value":{"requests":{"cpu":"10m"}}}]`),
	}
	_ = json.NewEncoder(w).Encode(review)
}

// runJob spreads pods that may not be retried over the nodes that a fall in load is about to free.
func runJob(r *rig) func() {
	spec := fmt.Sprintf("parallelism: %d\n  backoffLimit: 0", maxNodes)
	r.cluster.MustApply(r.t, fmt.Sprintf(visitor, "batch/v1", "Job", "job", spec, "100m", "restartPolicy: Never"))
	r.awaitVisitors(maxNodes)
	return func() {
		r.await("the backend plans again", func() error {
			_, err := livePlan(r.t.Context(), r.backend.Client)
			return err
		})
		await.Throughout(r.t, 2*time.Second, "no pod of the Job is evicted", func() error {
			if evicted := r.cluster.Kubelets.Evicted(); slices.ContainsFunc(evicted, func(name string) bool { return strings.HasPrefix(name, "default/job-") }) {
				return fmt.Errorf("these were: %v", evicted)
			}
			return nil
		})
		r.dismiss(&batchv1.Job{})
	}
}
