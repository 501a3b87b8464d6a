// Package journal keeps the history of the controller's actions in a ConfigMap, so that it outlives both halves.
package journal

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/plimsoll-autoscaler/plimsoll/controller/internal/sleep"
	"github.com/plimsoll-autoscaler/plimsoll/internal/wire/history"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// +kubebuilder:rbac:groups="",namespace=plimsoll,resources=configmaps,resourceNames=plimsoll-history,verbs=get;update

const (
	name = "plimsoll-history"
	key  = "history.json.gz"

	// bytesPerSecond paces the writes, since etcd keeps every version for minutes.
	bytesPerSecond = 32 << 10
	leastPause     = 200 * time.Millisecond
	retryAfter     = 10 * time.Second
	// callTimeout is short, because the stream and the shutdown wait for it.
	callTimeout = 3 * time.Second
)

// Journal is the history with its place in one namespace. A failure to store it holds no action up.
type Journal struct {
	configMaps corev1client.ConfigMapInterface
	history    history.History
	unsaved    sleep.Bell

	mu sync.Mutex
	// merged is the version of the ConfigMap that the history includes.
	merged string
}

// New returns a journal that has read nothing yet.
func New(configMaps corev1client.ConfigMapInterface) *Journal {
	return &Journal{configMaps: configMaps, unsaved: sleep.NewBell()}
}

// Record adds an outcome, and never waits for the API server.
func (j *Journal) Record(outcome *plimsollv1.Outcome) {
	j.history.Add(outcome, time.Now())
	j.unsaved.Ring()
}

// Encoded returns as much of the history as can be had now, for a stream's Hello. Run reports what goes wrong.
func (j *Journal) Encoded(ctx context.Context) []byte {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	_, _ = j.read(ctx)
	data, _ := j.history.Encode(time.Now())
	return data
}

// Run stores the history as it changes, and once more when the context ends. It tells saved how each attempt went.
func (j *Journal) Run(ctx context.Context, saved func(error)) {
	j.history.Begin(time.Now())
	j.unsaved.Ring()
	save := func() (pause time.Duration) {
		// The last outcomes come while the controller stops.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), callTimeout)
		defer cancel()
		size, err := j.save(ctx)
		saved(err)
		if err != nil {
			j.unsaved.Ring()
			return retryAfter
		}
		return max(leastPause, time.Duration(size)*time.Second/bytesPerSecond)
	}
	for j.unsaved.Wait(ctx) {
		sleep.For(ctx, save())
	}
	if len(j.unsaved) > 0 {
		save()
	}
}

// read takes in what is stored, such as an earlier leader's outcomes. It returns nil if there is no ConfigMap yet.
func (j *Journal) read(ctx context.Context) (*corev1.ConfigMap, error) {
	stored, err := j.configMaps.Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("reading ConfigMap %s: %w", name, err)
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.merged != "" && j.merged == stored.ResourceVersion {
		return stored, nil
	}
	// A damaged history is replaced. One that a later release can still read is left as it is.
	if err := j.history.Merge(stored.BinaryData[key], time.Now()); errors.Is(err, history.ErrNewer) {
		return nil, fmt.Errorf("ConfigMap %s is left alone: %w", name, err)
	}
	j.merged = stored.ResourceVersion
	return stored, nil
}

func (j *Journal) save(ctx context.Context) (size int, err error) {
	stored, err := j.read(ctx)
	if err != nil {
		return 0, err
	}
	data, err := j.history.Encode(time.Now())
	if err != nil {
		return 0, err
	}
	if stored == nil {
		stored, err = j.configMaps.Create(ctx, &corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"app.kubernetes.io/name": "plimsoll"}},
			BinaryData: map[string][]byte{key: data},
		}, metav1.CreateOptions{})
	} else {
		stored.Data, stored.BinaryData = nil, map[string][]byte{key: data}
		stored, err = j.configMaps.Update(ctx, stored, metav1.UpdateOptions{})
	}
	if err != nil {
		return 0, fmt.Errorf("writing ConfigMap %s: %w", name, err)
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.merged = stored.ResourceVersion
	return len(data), nil
}
