package watch

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	kubewatch "k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
)

func TestPodsOfKubernetes135KeepTheirGroup(t *testing.T) {
	const pod = `{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}, "spec": {"workloadRef": {"name": "job", "podGroup": "workers", "podGroupReplicaKey": "1"}}}`
	var gangs atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch {
		case !gangs.Load():
			w.WriteHeader(http.StatusNotFound)
		case r.URL.Path == "/apis/scheduling.k8s.io/v1alpha1":
			fmt.Fprint(w, `{"apiVersion": "v1", "kind": "APIResourceList", "resources": [{"name": "workloads"}]}`)
		case r.URL.Query().Has("watch"):
			fmt.Fprint(w, `{"type": "ADDED", "object": `+pod+`}`)
		default:
			fmt.Fprint(w, `{"apiVersion": "v1", "kind": "PodList", "metadata": {"continue": "next"}, "items": [`+pod+`]}`)
		}
	}))
	defer server.Close()
	pods, err := newLinkedPods(&rest.Config{Host: server.URL})
	if err != nil {
		t.Fatal(err)
	}
	plain := &corev1.PodList{}
	pods.typed = &toolscache.ListWatch{ListWithContextFunc: func(context.Context, metav1.ListOptions) (runtime.Object, error) { return plain, nil }}
	if list, err := pods.ListWithContext(t.Context(), metav1.ListOptions{}); list != plain {
		t.Errorf("without that API the list is %v, %v", list, err)
	}

	gangs.Store(true)
	list, err := pods.ListWithContext(t.Context(), metav1.ListOptions{})
	if err != nil || list.(*corev1.PodList).Continue != "next" {
		t.Fatalf("the list is %v, %v", list, err)
	}
	events, err := pods.WatchWithContext(t.Context(), metav1.ListOptions{})
	if err != nil {
		t.Fatal(err)
	}
	defer events.Stop()
	for _, got := range []*corev1.Pod{&list.(*corev1.PodList).Items[0], (<-events.ResultChan()).Object.(*corev1.Pod)} {
		if group := got.Spec.SchedulingGroup; group == nil || *group.PodGroupName != "job/workers/1" {
			t.Errorf("the pod's group is %v", group)
		}
	}
}

func TestPodsAreNotReadWhileItIsUnknownWhetherTheyHaveGroups(t *testing.T) {
	pods, err := newLinkedPods(inMemory(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) }))
	if err != nil {
		t.Fatal(err)
	}
	pods.typed = &toolscache.ListWatch{
		ListWithContextFunc: func(context.Context, metav1.ListOptions) (runtime.Object, error) { return &corev1.PodList{}, nil },
		WatchFuncWithContext: func(context.Context, metav1.ListOptions) (kubewatch.Interface, error) {
			return kubewatch.NewFake(), nil
		},
	}
	if _, err := pods.ListWithContext(t.Context(), metav1.ListOptions{}); !apierrors.IsServiceUnavailable(err) {
		t.Errorf("the list says %v", err)
	}
	if _, err := pods.WatchWithContext(t.Context(), metav1.ListOptions{}); !apierrors.IsServiceUnavailable(err) {
		t.Errorf("the watch says %v", err)
	}
}
