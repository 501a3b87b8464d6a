package watch

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	dynamicfake "k8s.io/client-go/dynamic/fake"
	"k8s.io/client-go/features"
	featurestesting "k8s.io/client-go/features/testing"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

type handlerTransport http.HandlerFunc

func (h handlerTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	reply := httptest.NewRecorder()
	reply.Header().Set("Content-Type", "application/json")
	h(reply, request)
	return reply.Result(), nil
}

// inMemory reaches an API server without a socket, so that a test can simulate time.
func inMemory(server http.HandlerFunc) *rest.Config {
	return &rest.Config{Host: "127.0.0.1", Transport: handlerTransport(server)}
}

// gangDiscovery serves PodGroups, but fails the first three requests for one path. It counts the looks.
func gangDiscovery(failing string, looks *atomic.Int32) http.HandlerFunc {
	var asked atomic.Int32
	return func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/apis" {
			looks.Add(1)
		}
		switch {
		case r.URL.Path == failing && asked.Add(1) <= 3:
			w.WriteHeader(http.StatusServiceUnavailable)
		case r.URL.Path == "/apis":
			fmt.Fprint(w, `{"apiVersion": "v1", "kind": "APIGroupList", "groups": [{"versions": [{"groupVersion": "scheduling.k8s.io/v1beta1"}]}]}`)
		default:
			fmt.Fprint(w, `{"apiVersion": "v1", "kind": "APIResourceList", "resources": [{"name": "podgroups"}]}`)
		}
	}
}

func TestAFailedDiscoveryIsSoonTriedAgain(t *testing.T) {
	featurestesting.SetFeatureDuringTest(t, features.WatchListClient, false) // The fake client cannot stream a list.
	groups := schema.GroupVersionResource{Group: "scheduling.k8s.io", Version: "v1beta1", Resource: "podgroups"}
	for _, failing := range []string{"/apis", "/apis/scheduling.k8s.io/v1beta1"} {
		synctest.Test(t, func(t *testing.T) {
			gang := &unstructured.Unstructured{}
			gang.SetGroupVersionKind(groups.GroupVersion().WithKind("PodGroup"))
			gang.SetNamespace("batch")
			gang.SetName("training")
			var looks atomic.Int32
			w := newWatch()
			w.FollowOptional(t.Context(), &Optional{
				Cluster: kubernetes.NewForConfigOrDie(inMemory(gangDiscovery(failing, &looks))),
				Objects: dynamicfake.NewSimpleDynamicClient(runtime.NewScheme(), gang),
				Report: func(err error) {
					if err != nil {
						t.Error(err)
					}
				},
			})
			synctest.Wait()
			if err := w.Err(); err != nil {
				t.Errorf("while %s fails, the watch is held up: %v", failing, err)
			}
			time.Sleep(2 * time.Second)
			if changes, _ := w.Changes(1 << 20); len(changes.GetObjects()) != 1 {
				t.Errorf("after %s failed, the changes are %v", failing, changes)
			}
			time.Sleep(optionalInterval)
			if got := looks.Load(); got != 5 {
				t.Errorf("%d looks, want three that failed, one that did not, and one after the usual pause", got)
			}
		})
	}
}
