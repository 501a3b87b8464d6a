package journal

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/plimsoll-autoscaler/plimsoll/internal/wire/history"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// store holds one ConfigMap.
type store struct {
	corev1client.ConfigMapInterface
	mu     sync.Mutex
	stored *corev1.ConfigMap
	writes int
	// Reads fail until this time.
	downUntil time.Time
}

func (s *store) Get(context.Context, string, metav1.GetOptions) (*corev1.ConfigMap, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Now().Before(s.downUntil) {
		return nil, errors.New("the API server is down")
	}
	if s.stored == nil {
		return nil, apierrors.NewNotFound(corev1.Resource("configmaps"), name)
	}
	return s.stored.DeepCopy(), nil
}

func (s *store) Create(ctx context.Context, next *corev1.ConfigMap, _ metav1.CreateOptions) (*corev1.ConfigMap, error) {
	return s.Update(ctx, next, metav1.UpdateOptions{})
}

func (s *store) Update(ctx context.Context, next *corev1.ConfigMap, _ metav1.UpdateOptions) (*corev1.ConfigMap, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	s.writes++
	s.stored = next.DeepCopy()
	s.stored.ResourceVersion = strconv.Itoa(s.writes)
	return s.stored.DeepCopy(), nil
}

// lead runs a controller that deletes the nodes, one every 10 ms, and stops after a further wait. It returns the last save's error.
func lead(t *testing.T, s *store, wait time.Duration, nodes ...string) (last error) {
	j := New(s)
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { j.Run(ctx, func(err error) { last = err }) })
	for _, node := range nodes {
		time.Sleep(10 * time.Millisecond)
		j.Record(&plimsollv1.Outcome{NodeName: node, Time: timestamppb.Now(), Result: plimsollv1.OutcomeResult_OUTCOME_RESULT_DONE})
	}
	time.Sleep(wait)
	stop()
	running.Wait()
	return last
}

func wantNodes(t *testing.T, s *store, want ...string) {
	t.Helper()
	var h history.History
	if err := h.Merge(New(s).Encoded(t.Context()), time.Now()); err != nil {
		t.Fatal(err)
	}
	var got []string
	found, _ := h.Find(history.Query{}, time.Now())
	for _, outcome := range slices.Backward(found) {
		got = append(got, outcome.GetNodeName())
	}
	if !slices.Equal(got, want) {
		t.Errorf("the next controller finds %q, want %q", got, want)
	}
}

func TestEachLeaderAddsToTheHistoryEvenIfItCannotReadItAtFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &store{}
		first := lead(t, s, 0, "a", "b")
		s.downUntil = time.Now().Add(time.Minute)
		if err := errors.Join(first, lead(t, s, time.Hour, "c")); err != nil || s.writes != 3 {
			t.Errorf("%d writes, error %v", s.writes, err)
		}
		wantNodes(t, s, "a", "b", "c")
	})
}

func TestDamageIsReplacedAndALaterVersionIsNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		damaged := &store{stored: &corev1.ConfigMap{BinaryData: map[string][]byte{key: []byte("damaged")}}}
		if err := lead(t, damaged, 0, "a"); err != nil {
			t.Error(err)
		}
		wantNodes(t, damaged, "a")

		var zipped bytes.Buffer
		writer := gzip.NewWriter(&zipped)
		_, _ = writer.Write([]byte(`{"version": 2}`))
		_ = writer.Close()
		later := &store{stored: &corev1.ConfigMap{BinaryData: map[string][]byte{key: zipped.Bytes()}}}
		if err := lead(t, later, time.Minute, "a"); !errors.Is(err, history.ErrNewer) || later.writes > 0 {
			t.Errorf("%d writes, error %v", later.writes, err)
		}
	})
}
