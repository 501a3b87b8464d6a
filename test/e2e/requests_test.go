package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/sim"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/capacity"
	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/await"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/cluster"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/plimsoll"
)

// gpuPod takes a whole node of the simulated group gpu, which has at most four.
const gpuPod = `tolerations: [{key: nvidia.com/gpu, operator: Exists}], containers: [{name: app, image: app, resources: {limits: {nvidia.com/gpu: "1"}}}]`

const capacityCRD = `
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[2]ss.autoscaling.x-k8s.io}
spec:
  group: autoscaling.x-k8s.io
  scope: Namespaced
  names: {kind: %[1]s, plural: %[2]ss}
  versions:
    - {name: %[3]s, served: true, storage: true, subresources: {status: {}}, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}`

var capacityVersions = map[string]string{capacity.RequestKind: "v1", capacity.BufferKind: "v1beta1"}

func provisioningRequest(name, class, count string) string {
	return fmt.Sprintf(`{apiVersion: autoscaling.x-k8s.io/v1, kind: ProvisioningRequest, metadata: {name: %s},
  spec: {provisioningClassName: %s, podSets: [{podTemplateRef: {name: worker}, count: %s}]}}`, name, class, count)
}

func capacityObject(kind, name string) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": capacity.Group + "/" + capacityVersions[kind], "kind": kind, "metadata": map[string]any{"namespace": "default", "name": name},
	}}
}

// capacityStatus reads either kind's status, as a buffer's has all that a request's has.
func capacityStatus(t *testing.T, c *cluster.Cluster, kind, name string) (status capacity.BufferStatus) {
	t.Helper()
	object := capacityObject(kind, name)
	if err := c.Objects.Get(t.Context(), client.ObjectKeyFromObject(object), object); err != nil {
		t.Fatal(err)
	}
	data, _ := json.Marshal(object.Object["status"])
	if err := json.Unmarshal(data, &status); err != nil {
		t.Fatal(err)
	}
	return status
}

// awaitCondition waits until "Status Reason: message" has the words in it.
func awaitCondition(t *testing.T, c *cluster.Cluster, kind, name, condition, words string) {
	t.Helper()
	await.Until(t, fmt.Sprintf("%s of %s says %q", condition, name, words), func() error {
		all := capacityStatus(t, c, kind, name).Conditions
		if found := meta.FindStatusCondition(all, condition); found == nil || !strings.Contains(fmt.Sprintf("%s %s: %s", found.Status, found.Reason, found.Message), words) {
			return fmt.Errorf("its conditions are %v", all)
		}
		return nil
	})
}

func gpuNodes(t *testing.T, c *cluster.Cluster) int {
	t.Helper()
	var nodes corev1.NodeList
	if err := c.Objects.List(t.Context(), &nodes, client.MatchingLabels{sim.GroupLabel: "gpu"}); err != nil {
		t.Fatal(err)
	}
	return len(nodes.Items)
}

func wantGPUTarget(t *testing.T, cloud *plimsoll.Backend, want int32) {
	t.Helper()
	listed, err := cloud.Client.ListNodeGroups(t.Context(), &plimsollv1.ListNodeGroupsRequest{})
	if err != nil {
		t.Fatal(err)
	}
	for _, group := range listed.GetGroups() {
		if group.GetId() == "gpu" && group.GetTargetSize() != want {
			t.Fatalf("the target of gpu is %d, want %d", group.GetTargetSize(), want)
		}
	}
}

// The CRDs come after the controller has started, and the right to answer after those.
func TestRequestsAndBuffers(t *testing.T) {
	t.Parallel()
	const request, buffer = capacity.RequestKind, capacity.BufferKind
	c := cluster.New(t, cluster.Options{NoControllerManager: true})
	cloud := plimsoll.Serve(t)
	c.Register(t, cloud.Machines())
	backend := plimsoll.Serve(t, "--unneeded-after=2s", "--provider=grpc", "--provider-address="+cloud.Address, "--provider-insecure")
	controller := plimsoll.NewController(t, c, backend.Address)
	grant := revokeCapacityStatus(t, c)
	controller.Start()
	awaitControllerPage(t, controller, "/readyz", 200, "")

	for kind, version := range capacityVersions {
		c.MustApply(t, fmt.Sprintf(capacityCRD, kind, strings.ToLower(kind), version))
	}
	c.MustApply(t, "{apiVersion: v1, kind: PodTemplate, metadata: {name: worker}, template: {spec: {"+gpuPod+"}}}")
	c.MustApply(t, provisioningRequest("five", capacity.AtomicScaleUp, "5"))
	c.MustApply(t, provisioningRequest("two", capacity.AtomicScaleUp, "2"))
	c.MustApply(t, provisioningRequest("foreign", "queued-provisioning.gke.io", "1"))
	c.MustApply(t, provisioningRequest("malformed", capacity.AtomicScaleUp, "many"))
	awaitControllerPage(t, controller, "/metrics", 200, `code="`+reason.APIUnusable.Code+`"} 1`)
	awaitControllerPage(t, controller, "/readyz", 200, "")
	wantGPUTarget(t, cloud, 0)

	grant()
	awaitCondition(t, c, request, "five", capacity.Provisioned, "False CapacityIsNotFound: ProvisioningRequest/default/five needs room for 5 pods")
	awaitCondition(t, c, request, "two", capacity.Provisioned, "True CapacityIsProvisioned")
	if nodes := gpuNodes(t, c); nodes != 2 {
		t.Fatalf("it is provisioned with %d nodes", nodes)
	}

	backend.Start()
	controller.Start()
	c.MustApply(t, provisioningRequest("check", capacity.CheckCapacity, "1"))
	awaitCondition(t, c, request, "check", capacity.Provisioned, "the nodes at hand have it for 0")
	c.MustApply(t, "{apiVersion: v1, kind: Pod, metadata: {name: first, annotations: {"+capacity.Consume+": two}}, spec: {"+gpuPod+"}}")
	await.Until(t, "the booking has shrunk", func() error {
		reply, err := backend.Client.GetPlan(t.Context(), &plimsollv1.GetPlanRequest{Subject: &plimsollv1.GetPlanRequest_Workload{Workload: request + "/default/two"}})
		if err == nil && reply.GetReport().GetWorkloads()[0].GetReasons()[0].GetFacts()["count"] != "1" {
			err = fmt.Errorf("the report is %v", reply.GetReport())
		}
		return err
	})
	wantGPUTarget(t, cloud, 2)

	// Its booking runs from its condition, so this ends it. The room that it leaves then meets the check.
	past := fmt.Sprintf(`[{"op": "replace", "path": "/status/conditions/1/lastTransitionTime", "value": %q}]`, time.Now().Add(-time.Hour).UTC().Format(time.RFC3339))
	if err := c.Objects.Status().Patch(t.Context(), capacityObject(request, "two"), client.RawPatch(types.JSONPatchType, []byte(past))); err != nil {
		t.Fatal(err)
	}
	awaitCondition(t, c, request, "two", capacity.BookingExpired, "True")
	awaitCondition(t, c, request, "check", capacity.Provisioned, "True CapacityIsFound")

	c.MustApply(t, "{apiVersion: autoscaling.x-k8s.io/v1beta1, kind: CapacityBuffer, metadata: {name: spare}, spec: {podTemplateRef: {name: worker}, replicas: 1}}")
	awaitCondition(t, c, buffer, "spare", capacity.Provisioning, "True CapacityIsProvisioned")
	wantGPUTarget(t, cloud, 3)
	if status := capacityStatus(t, c, buffer, "spare"); *status.Replicas != 1 || status.Template.Name != "worker" || status.Strategy != capacity.ActiveCapacity {
		t.Errorf("the buffer's status is %+v", status)
	}
	if conditions := capacityStatus(t, c, request, "foreign").Conditions; len(conditions) > 0 {
		t.Errorf("another autoscaler's request has got the conditions %v", conditions)
	}
}

// revokeCapacityStatus takes from the controller its right to write the status of requests and buffers, until grant is called.
func revokeCapacityStatus(t *testing.T, c *cluster.Cluster) (grant func()) {
	t.Helper()
	roles := c.Client.RbacV1().ClusterRoles()
	set := func(edit func([]rbacv1.PolicyRule) []rbacv1.PolicyRule) {
		role, err := roles.Get(t.Context(), "plimsoll-controller", metav1.GetOptions{})
		if err == nil {
			role.Rules = edit(role.Rules)
			_, err = roles.Update(t.Context(), role, metav1.UpdateOptions{})
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	var all []rbacv1.PolicyRule
	set(func(rules []rbacv1.PolicyRule) (kept []rbacv1.PolicyRule) {
		for _, rule := range rules {
			if all = append(all, rule); rule.APIGroups[0] != capacity.Group || rule.Verbs[0] != "patch" {
				kept = append(kept, rule)
			}
		}
		return kept
	})
	return func() { set(func([]rbacv1.PolicyRule) []rbacv1.PolicyRule { return all }) }
}
