package watch

import (
	"context"
	"errors"
	"log/slog"
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metainternalversion "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	kubewatch "k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/pager"

	"github.com/plimsoll-autoscaler/plimsoll/controller/internal/forecast"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/trim"
)

func newWatch() *Watch { return New(&forecast.Board{}, false, slog.New(slog.DiscardHandler)) }

func TestEveryWatchedKindIsTrimmed(t *testing.T) {
	for _, kind := range watchedKinds() {
		kind.SetAnnotations(map[string]string{"note": "secret"})
		if trimmed, _ := trim.Object(kind).(metav1.Object); trimmed == nil || len(trimmed.GetAnnotations()) > 0 {
			t.Errorf("%s: %v", kindName(kind), trimmed)
		}
	}
}

// pagedPods serves pods as an API server does. Its first continuations fail with the given errors.
func pagedPods(t *testing.T, count int, failures ...error) *toolscache.ListWatch {
	return &toolscache.ListWatch{ListWithContextFunc: func(_ context.Context, options metav1.ListOptions) (runtime.Object, error) {
		if options.ResourceVersion != "" || options.FieldSelector != unfinishedPods {
			t.Errorf("options: %+v", options)
		}
		if options.Continue != "" && len(failures) > 0 {
			failure := failures[0]
			failures = failures[1:]
			return nil, failure
		}
		from, _ := strconv.Atoi(options.Continue)
		page, to := &corev1.PodList{}, count
		if limit := int(options.Limit); limit > 0 && from+limit < count {
			to = from + limit
			page.Continue = strconv.Itoa(to)
		}
		for i := from; i < to; i++ {
			page.Items = append(page.Items, corev1.Pod{
				ObjectMeta: metav1.ObjectMeta{Name: strconv.Itoa(i)},
				Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "large"}}},
			})
		}
		return page, nil
	}}
}

// listAsAReflector pages through the watch's list, as client-go's reflector does.
func listAsAReflector(t *testing.T, w *Watch, source *toolscache.ListWatch) (runtime.Object, error) {
	list, _, err := pager.New(w.listWatch(source, &corev1.Pod{}).ListWithContext).List(t.Context(), metav1.ListOptions{ResourceVersion: "0"})
	return list, err
}

func TestAListIsWholeAndTrimmedEvenIfAPageExpires(t *testing.T) {
	const count = 1200
	for _, failures := range [][]error{nil, {apierrors.NewResourceExpired("compacted")}} {
		list, err := listAsAReflector(t, newWatch(), pagedPods(t, count, failures...))
		if err != nil {
			t.Fatal(err)
		}
		pods := list.(*metainternalversion.List).Items
		if len(pods) != count {
			t.Fatalf("after %v the list has %d of %d pods", failures, len(pods), count)
		}
		if container := pods[count-1].(*trim.PackedPod).Unpack(&corev1.Pod{}).Spec.Containers[0]; container.Name != "app" || container.Image != "" {
			t.Errorf("container %+v", container)
		}
	}
}

func TestAListThatBreaksOffIsNoList(t *testing.T) {
	w, failure := newWatch(), errors.New("connection reset")
	if _, err := listAsAReflector(t, w, pagedPods(t, 1200, failure)); !errors.Is(err, failure) || !errors.Is(w.Err(), failure) {
		t.Errorf("the list says %v, and the watch %v", err, w.Err())
	}
}

func TestTheWatchIsInTroubleUntilItIsOpenAgain(t *testing.T) {
	w, failure := newWatch(), errors.New("connection refused")
	nodes := w.listWatch(&toolscache.ListWatch{WatchFuncWithContext: func(context.Context, metav1.ListOptions) (kubewatch.Interface, error) {
		return kubewatch.NewFake(), failure
	}}, &corev1.Node{})
	_, _ = nodes.WatchWithContext(t.Context(), metav1.ListOptions{})
	if err := w.Err(); !errors.Is(err, failure) || !strings.Contains(err.Error(), "Node") {
		t.Errorf("got %v", err)
	}
	failure = nil
	if _, _ = nodes.WatchWithContext(t.Context(), metav1.ListOptions{}); w.Err() != nil {
		t.Error(w.Err())
	}
}
