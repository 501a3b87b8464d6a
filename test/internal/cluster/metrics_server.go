package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

var (
	resourceAPI = schema.GroupVersion{Group: "metrics.k8s.io", Version: "v1beta1"}
	customAPI   = schema.GroupVersion{Group: "custom.metrics.k8s.io", Version: "v1beta2"}
	externalAPI = schema.GroupVersion{Group: "external.metrics.k8s.io", Version: "v1beta1"}
)

const metricsService = `
apiVersion: v1
kind: Service
metadata: {namespace: kube-system, name: simulated-metrics}
spec: {type: ExternalName, externalName: localhost}
`

const metricsRegistration = `
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: %[1]s.%[2]s}
spec:
  version: %[1]s
  group: %[2]s
  groupPriorityMinimum: 100
  versionPriority: 100
  insecureSkipTLSVerify: true
  service: {namespace: kube-system, name: simulated-metrics, port: %[3]d}
`

// startMetrics serves the three APIs and returns once the API server passes requests on to them.
func (c *Cluster) startMetrics(ctx context.Context) (*Metrics, error) {
	m := &Metrics{
		pods:     c.informers.Core().V1().Pods().Lister(),
		usage:    map[podKey]map[string]corev1.ResourceList{},
		loads:    map[loadKey]load{},
		custom:   map[customKey]resource.Quantity{},
		external: map[externalKey]resource.Quantity{},
		failing:  map[string]bool{},
	}
	server := httptest.NewUnstartedServer(m.routes())
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	c.onStop(server.Close)
	if err := c.Apply(ctx, metricsService); err != nil {
		return nil, err
	}
	port := server.Listener.Addr().(*net.TCPAddr).Port
	apis := []schema.GroupVersion{resourceAPI, customAPI, externalAPI}
	for _, api := range apis {
		if err := c.Apply(ctx, fmt.Sprintf(metricsRegistration, api.Version, api.Group, port)); err != nil {
			return nil, err
		}
	}
	return m, c.WaitFor(ctx, func() error {
		_, served, err := c.Client.Discovery().ServerGroupsAndResources()
		for _, api := range apis {
			if !slices.ContainsFunc(served, func(list *metav1.APIResourceList) bool { return list.GroupVersion == api.String() }) {
				return errors.Join(fmt.Errorf("%s is not served", api), err)
			}
		}
		return err
	})
}

func (m *Metrics) routes() http.Handler {
	mux := http.NewServeMux()
	for api, listed := range map[schema.GroupVersion]metav1.APIResource{
		resourceAPI: {Name: "pods", Kind: "PodMetrics"},
		customAPI:   {Name: "pods/*", Kind: "MetricValueList"},
		externalAPI: {Name: "*", Kind: "ExternalMetricValueList"},
	} {
		listed.Namespaced, listed.Verbs = true, metav1.Verbs{"get"}
		list := metav1.APIResourceList{
			TypeMeta:     metav1.TypeMeta{APIVersion: "v1", Kind: "APIResourceList"},
			GroupVersion: api.String(), APIResources: []metav1.APIResource{listed},
		}
		mux.HandleFunc("GET /apis/"+api.String(), func(w http.ResponseWriter, _ *http.Request) { reply(w, http.StatusOK, &list) })
	}
	handle := func(api schema.GroupVersion, path, kind string, read reader) {
		mux.Handle("GET /apis/"+api.String()+path, m.handler(api.WithKind(kind), read))
	}
	handle(resourceAPI, "/pods", "PodMetricsList", m.readUsage)
	handle(resourceAPI, "/namespaces/{namespace}/pods", "PodMetricsList", m.readUsage)
	handle(customAPI, "/namespaces/{namespace}/metrics/{metric}", "MetricValueList", m.readCustom)
	handle(customAPI, "/namespaces/{namespace}/{resource}/{name}/{metric}", "MetricValueList", m.readCustom)
	handle(externalAPI, "/namespaces/{namespace}/{metric}", "ExternalMetricValueList", m.readExternal)
	return mux
}

// A query is what a request asks for.
type query struct {
	customKey
	selector labels.Selector
}

// A reader answers a query, with the lock held. Nil means that there is no such metric.
type reader func(query) runtime.Object

func (m *Metrics) handler(kind schema.GroupVersionKind, read reader) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		selector, err := labels.Parse(r.URL.Query().Get("labelSelector"))
		if err != nil {
			refuse(w, apierrors.NewBadRequest(err.Error()))
			return
		}
		namespace, metric := r.PathValue("namespace"), cmp.Or(r.PathValue("metric"), "pods")
		m.mu.Lock()
		failing := m.failing[namespace+"/"+metric]
		answer := read(query{customKey{namespace, r.PathValue("resource"), r.PathValue("name"), metric}, selector})
		m.mu.Unlock()
		switch {
		case failing:
			refuse(w, apierrors.NewInternalError(errors.New("the source of "+metric+" is down")))
		case answer == nil:
			refuse(w, apierrors.NewNotFound(schema.GroupResource{Group: kind.Group, Resource: "metrics"}, metric))
		default:
			answer.GetObjectKind().SetGroupVersionKind(kind)
			reply(w, http.StatusOK, answer)
		}
	}
}

func refuse(w http.ResponseWriter, err *apierrors.StatusError) {
	status := err.Status()
	status.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}
	reply(w, int(status.Code), &status)
}

func reply(w http.ResponseWriter, code int, body runtime.Object) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(body)
}
