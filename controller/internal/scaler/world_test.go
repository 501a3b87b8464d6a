package scaler

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/meta/testrestmapper"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/events"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/yaml"

	"github.com/plimsoll-autoscaler/plimsoll/controller/api/v1alpha1"
	"github.com/plimsoll-autoscaler/plimsoll/controller/internal/forecast"
	"github.com/plimsoll-autoscaler/plimsoll/controller/internal/hpa"
	"github.com/plimsoll-autoscaler/plimsoll/controller/internal/metricsapi"
	"github.com/plimsoll-autoscaler/plimsoll/controller/internal/owner"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

const (
	metricsInterval = 15 * time.Second

	aimedAtWeb = `scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}, maxReplicas: 20`
	onQueue    = `metrics: [{type: External, external: {metric: {name: queue}, target: {type: AverageValue, averageValue: 10}}}]`
)

var web = types.NamespacedName{Namespace: "shop", Name: "web"}

// world is Deployment web and its scaler, with a fake API server, clock and backend, and no stock HPA controller.
type world struct {
	plimsollv1.AutoscalerServiceClient

	t       *testing.T
	objects client.WithWatch
	clock   *clocktesting.FakeClock
	events  *events.FakeRecorder
	r       *reconciler
	// writes are the reconciler's. refusal is what its writes of an HPA fail with.
	writes  []string
	refusal error

	adapterHangs atomic.Bool

	reply    *plimsollv1.GetDesiredReplicasResponse
	failure  error
	requests []*plimsollv1.GetDesiredReplicasRequest
}

func newWorld(t *testing.T, replicas int32, spec string) *world {
	kinds := runtime.NewScheme()
	must(t, errors.Join(scheme.AddToScheme(kinds), v1alpha1.AddToScheme(kinds)))
	w := &world{t: t, clock: clocktesting.NewFakeClock(time.Date(2026, 6, 1, 12, 0, 0, 0, time.UTC)), events: events.NewFakeRecorder(100)}
	w.objects = fake.NewClientBuilder().WithScheme(kinds).WithRESTMapper(testrestmapper.TestOnlyStaticRESTMapper(kinds, appsv1.SchemeGroupVersion)).
		WithStatusSubresource(&v1alpha1.WorkloadScaler{}).WithIndex(&hpa.HPA{}, byTarget, indexTarget).WithIndex(&hpa.HPA{}, byOwner, indexOwner).Build()
	w.create(&appsv1.Deployment{}, "web", fmt.Sprintf(`spec: {replicas: %d, selector: {matchLabels: {app: web}}}`, replicas))
	w.create(&v1alpha1.WorkloadScaler{}, "web", `spec: {`+aimedAtWeb+`, `+spec+`}`)
	w.answer(replicas)
	w.restart()
	return w
}

func (w *world) restart() {
	metrics, err := metricsapi.New(&rest.Config{Host: "127.0.0.1"}, &http.Client{Transport: w}, nil, metricsInterval)
	must(w.t, err)
	w.r = &reconciler{
		Options: Options{Backend: w, Board: &forecast.Board{}, MetricsInterval: metricsInterval, Clock: w.clock},
		client:  interceptor.NewClient(w.objects, w.apiServer()), events: w.events, metrics: metrics,
		owners: &owner.Resolver{Cache: w.objects, API: w.objects},
	}
}

// RoundTrip is the metrics APIs.
func (w *world) RoundTrip(request *http.Request) (*http.Response, error) {
	if w.adapterHangs.Load() {
		<-request.Context().Done()
		return nil, request.Context().Err()
	}
	reply := httptest.NewRecorder()
	_, _ = io.WriteString(reply, `{"preferredVersion": {"version": "v1"}, "items": [{"value": "60"}]}`)
	return reply.Result(), nil
}

// apiServer records writes, serves /scale, and drops an HPA's tolerance as Kubernetes 1.34 does.
func (w *world) apiServer() interceptor.Funcs {
	write := func(verb string, object client.Object, do func() error) error {
		w.writes = append(w.writes, verb+" HPA")
		if behavior := object.(*hpa.HPA).Spec.Behavior; behavior != nil && behavior.ScaleUp != nil {
			behavior.ScaleUp.Tolerance = nil
		}
		if w.refusal != nil {
			return w.refusal
		}
		return do()
	}
	return interceptor.Funcs{
		Create: func(ctx context.Context, c client.WithWatch, object client.Object, _ ...client.CreateOption) error {
			object.SetUID(types.UID("uid of " + object.GetName()))
			object.SetCreationTimestamp(metav1.NewTime(w.clock.Now()))
			return write("create", object, func() error { return c.Create(ctx, object) })
		},
		Update: func(ctx context.Context, c client.WithWatch, object client.Object, _ ...client.UpdateOption) error {
			return write("update", object, func() error { return c.Update(ctx, object) })
		},
		Delete: func(ctx context.Context, c client.WithWatch, object client.Object, _ ...client.DeleteOption) error {
			return write("delete", object, func() error { return c.Delete(ctx, object) })
		},
		SubResourceGet: func(_ context.Context, _ client.Client, _ string, _, body client.Object, _ ...client.SubResourceGetOption) error {
			body.SetUID("Deployment web")
			fields := body.(*unstructured.Unstructured).Object
			fields["spec"], fields["status"] = map[string]any{"replicas": int64(w.replicas())}, map[string]any{"selector": "app=web"}
			return nil
		},
		SubResourceUpdate: func(ctx context.Context, c client.Client, name string, object client.Object, options ...client.SubResourceUpdateOption) error {
			w.writes = append(w.writes, name)
			if name == "status" {
				return c.Status().Update(ctx, object)
			}
			body := (&client.SubResourceUpdateOptions{}).ApplyOptions(options).SubResourceBody.(*unstructured.Unstructured)
			replicas, _, err := unstructured.NestedInt64(body.Object, "spec", "replicas")
			w.scaleTo(int32(replicas))
			return err
		},
	}
}

func (w *world) GetDesiredReplicas(_ context.Context, request *plimsollv1.GetDesiredReplicasRequest, _ ...grpc.CallOption) (*plimsollv1.GetDesiredReplicasResponse, error) {
	w.requests = append(w.requests, request)
	return proto.CloneOf(w.reply), w.failure
}

func (w *world) answer(replicas int32) {
	w.failure, w.reply = nil, &plimsollv1.GetDesiredReplicasResponse{DesiredReplicas: &replicas, ForecastReplicas: new(replicas * 2), Summary: "As told."}
}

func (w *world) create(object client.Object, name, manifest string) {
	w.t.Helper()
	must(w.t, yaml.UnmarshalStrict([]byte(manifest), object))
	object.SetNamespace(web.Namespace)
	object.SetName(name)
	object.SetGeneration(1)
	object.SetUID(types.UID(fmt.Sprintf("%T", object)[len("*v1."):] + " " + name))
	must(w.t, w.objects.Create(w.t.Context(), object))
}

// poll lets some rounds pass, and returns the writes made in them.
func (w *world) poll(rounds int) string {
	w.t.Helper()
	w.writes = nil
	for range rounds {
		w.clock.Step(pollInterval)
		w.reconcile(web.Name)
	}
	return strings.Join(w.writes, ", ")
}

func (w *world) reconcile(name string) {
	w.t.Helper()
	result, err := w.r.Reconcile(w.t.Context(), reconcile.Request{NamespacedName: types.NamespacedName{Namespace: web.Namespace, Name: name}})
	if err != nil || result.RequeueAfter > pollInterval {
		w.t.Fatalf("reconciling gave %+v, %v", result, err)
	}
}

func (w *world) scaler() *v1alpha1.WorkloadScaler {
	scaler := &v1alpha1.WorkloadScaler{}
	must(w.t, w.objects.Get(w.t.Context(), web, scaler))
	return scaler
}

func (w *world) edit(spec string) {
	scaler := w.scaler()
	scaler.Generation++
	must(w.t, errors.Join(yaml.UnmarshalStrict([]byte(spec), &scaler.Spec), w.objects.Update(w.t.Context(), scaler)))
}

func (w *world) deployment() *appsv1.Deployment {
	deployment := &appsv1.Deployment{}
	must(w.t, w.objects.Get(w.t.Context(), web, deployment))
	return deployment
}

func (w *world) replicas() int32 { return *w.deployment().Spec.Replicas }

func (w *world) scaleTo(replicas int32) {
	deployment := w.deployment()
	deployment.Spec.Replicas = &replicas
	must(w.t, w.objects.Update(w.t.Context(), deployment))
}

func (w *world) hpa() *hpa.HPA {
	h := &hpa.HPA{}
	must(w.t, client.IgnoreNotFound(w.objects.Get(w.t.Context(), types.NamespacedName{Namespace: web.Namespace, Name: "web-plimsoll"}, h)))
	return h
}

// expect checks the replicas, what the HPA holds and the reason of Ready, as in "4, 2-20, Scaling".
func (w *world) expect(want string) {
	w.t.Helper()
	holds := "no HPA"
	if spec := w.hpa().Spec; spec.MaxReplicas > 1000 {
		holds = "frozen"
	} else if spec.MinReplicas != nil {
		holds = fmt.Sprintf("%d-%d", *spec.MinReplicas, spec.MaxReplicas)
	}
	ready := w.condition(v1alpha1.ConditionReady)
	if got := fmt.Sprintf("%d, %s, %s", w.replicas(), holds, ready.Reason); got != want {
		w.t.Fatalf("got %q (%s), want %q", got, ready.Message, want)
	}
}

func (w *world) condition(kind string) metav1.Condition {
	if condition := meta.FindStatusCondition(w.scaler().Status.Conditions, kind); condition != nil {
		return *condition
	}
	return metav1.Condition{}
}

func (w *world) posted() *plimsollv1.Workload {
	entry, _ := w.r.Board.Get(forecast.Target{GroupKind: appsv1.SchemeGroupVersion.WithKind("Deployment").GroupKind(), NamespacedName: web})
	return entry.Workload
}

func (w *world) lastRequest() *plimsollv1.GetDesiredReplicasRequest {
	return w.requests[len(w.requests)-1]
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
