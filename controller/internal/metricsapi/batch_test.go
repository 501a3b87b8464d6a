package metricsapi

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
)

// api answers every read of metrics alike, and records it.
type api struct {
	*Client

	mu    sync.Mutex
	reads []string
}

func serve(t *testing.T, body string) *api {
	a := &api{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.Count(r.URL.Path, "/") == 2 {
			_, _ = io.WriteString(w, `{"preferredVersion": {"version": "v9"}}`)
			return
		}
		a.mu.Lock()
		defer a.mu.Unlock()
		a.reads = append(a.reads, r.URL.String())
		_, _ = io.WriteString(w, body)
	}))
	t.Cleanup(server.Close)
	mapper := meta.NewDefaultRESTMapper([]schema.GroupVersion{corev1.SchemeGroupVersion})
	mapper.Add(corev1.SchemeGroupVersion.WithKind("Service"), meta.RESTScopeNamespace)
	var err error
	if a.Client, err = New(&rest.Config{Host: server.URL}, server.Client(), mapper, interval); err != nil {
		t.Fatal(err)
	}
	return a
}

func TestAThousandScalersShareTheirReads(t *testing.T) {
	for namespaces, want := range map[int]int{1: 1, 20: 20, 1000: 1} {
		a := serve(t, `{"items": [{"metadata": {"namespace": "n0", "name": "web"}, "window": "15s", "containers": [{"name": "app", "usage": {"cpu": "5m"}}]}]}`)
		var batch *Batch
		for round := range 2 {
			a.reads, batch = nil, a.NewBatch(batch, noon.Add(time.Duration(round)*time.Second))
			for i := range 1000 {
				usageOf, err := batch.Usage(t.Context(), fmt.Sprint("n", i%namespaces), fmt.Sprint("app=", i))
				if err != nil || (usageOf("web") != nil) != (i%namespaces == 0) {
					t.Fatalf("scaler %d got another namespace's sample, or %v", i, err)
				}
			}
		}
		if len(a.reads) != want {
			t.Errorf("in %d namespaces a round took %d reads, want %d", namespaces, len(a.reads), want)
		}
	}
}

func TestPathsAreThoseOfTheStockController(t *testing.T) {
	a := serve(t, `{"items": [{"describedObject": {"name": "web"}, "value": 7}]}`)
	batch, metric := a.NewBatch(nil, noon), Metric{Name: "Hits|all", Selector: "verb=get"}
	_, _ = batch.Usage(t.Context(), "shop", "app=web")
	pods, _ := batch.PodValues(t.Context(), "shop", "app=web", metric)
	service, _ := batch.ObjectValue(t.Context(), "shop", schema.GroupKind{Kind: "Service"}, "web", metric)
	namespace, _ := batch.ObjectValue(t.Context(), "shop", schema.GroupKind{Kind: "Namespace"}, "another", metric)
	external, _ := batch.ExternalValues(t.Context(), "shop", metric)
	if got := fmt.Sprintln(pods, service, namespace, external); got != "map[web:7] 7 7 [7]\n" {
		t.Errorf("read the values %s", got)
	}
	if got, want := strings.Join(a.reads, "\n"), `/apis/metrics.k8s.io/v9/namespaces/shop/pods?labelSelector=app%3Dweb
/apis/custom.metrics.k8s.io/v9/namespaces/shop/pods/%2A/Hits%7Call?labelSelector=app%3Dweb&metricLabelSelector=verb%3Dget
/apis/custom.metrics.k8s.io/v9/namespaces/shop/services/web/Hits%7Call?metricLabelSelector=verb%3Dget
/apis/custom.metrics.k8s.io/v9/namespaces/shop/metrics/Hits%7Call?metricLabelSelector=verb%3Dget
/apis/external.metrics.k8s.io/v9/namespaces/shop/hits%7Call?labelSelector=verb%3Dget`; got != want {
		t.Errorf("read\n%s\nwant\n%s", got, want)
	}
}

func TestNonsenseIsAFailure(t *testing.T) {
	for body, want := range map[string]string{
		`{"items": [{"value": "NaN"}]}`:               `"NaN" is not a quantity`,
		`{"items": [{"value": "1e-999999999"}]}`:      "exponent",
		`{"items": [{"value": "1"}, {"value": "2"}]}`: "2 values for one object",
		`{"items": [{}]}`:                             "0 values for one object",
		`{"items": [{"val`:                            "malformed answer",
	} {
		_, err := serve(t, body).NewBatch(nil, noon).ObjectValue(t.Context(), "shop", schema.GroupKind{Kind: "Service"}, "web", Metric{Name: "hits"})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %s", body, err, want)
		}
	}
}
