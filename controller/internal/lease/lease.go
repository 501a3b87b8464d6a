// Package lease keeps the Lease that names the active controller and counts changes of leader.
package lease

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/client-go/util/retry"
	"k8s.io/utils/ptr"
)

// +kubebuilder:rbac:groups=coordination.k8s.io,namespace=plimsoll,resources=leases,verbs=create
// +kubebuilder:rbac:groups=coordination.k8s.io,namespace=plimsoll,resources=leases,resourceNames=plimsoll-controller,verbs=get;update

// Name is the Lease's name.
const Name = "plimsoll-controller"

// Lock is the Lease as a lock for leader election.
type Lock struct {
	resourcelock.LeaseLock
	duration time.Duration
	epoch    atomic.Uint64
}

// New returns this process's handle on the Lease.
func New(cluster kubernetes.Interface, namespace string, duration time.Duration) *Lock {
	host, _ := os.Hostname() // The random part alone makes the identity unique.
	return &Lock{duration: duration, LeaseLock: resourcelock.LeaseLock{
		LeaseMeta:  metav1.ObjectMeta{Namespace: namespace, Name: Name},
		Labels:     map[string]string{"app.kubernetes.io/name": "plimsoll"},
		Client:     cluster.CoordinationV1(),
		LockConfig: resourcelock.ResourceLockConfig{Identity: host + "_" + rand.String(10)},
	}}
}

// Epoch rises with each change of leader. It is zero until this process has held the Lease.
func (l *Lock) Epoch() uint64 { return l.epoch.Load() }

// Create implements resourcelock.Interface.
func (l *Lock) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.wrote(record, l.LeaseLock.Create(ctx, record))
}

// Update implements resourcelock.Interface.
func (l *Lock) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.wrote(record, l.LeaseLock.Update(ctx, record))
}

func (l *Lock) wrote(record resourcelock.LeaderElectionRecord, err error) error {
	if err == nil {
		l.epoch.Store(uint64(max(record.LeaderTransitions, 0)) + 1)
	}
	return err
}

// RenewDeadline is how long a leader tries to renew the Lease before it gives up.
func (l *Lock) RenewDeadline() time.Duration { return l.duration * 2 / 3 }

// RetryPeriod is the pause between two attempts on the Lease.
func (l *Lock) RetryPeriod() time.Duration { return l.duration * 2 / 15 }

// Seize takes the Lease from whoever holds it, which client-go's elector never does. A controller
// that runs without an election needs it all the same: its epoch fences the controller before it.
func (l *Lock) Seize(ctx context.Context) error {
	// On a slow API server, attempts with no pause can fall in step with the holder's renewals and lose to each.
	pauses := wait.Backoff{Steps: 20, Duration: l.duration / 100, Jitter: 5}
	lostRace := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	if err := retry.OnError(pauses, lostRace, func() error { return l.overwrite(ctx) }); err != nil {
		return fmt.Errorf("writing Lease %s: %w", l.Describe(), err)
	}
	return nil
}

func (l *Lock) overwrite(ctx context.Context) error {
	now := metav1.Now()
	ours := resourcelock.LeaderElectionRecord{
		HolderIdentity: l.Identity(), LeaseDurationSeconds: int(l.duration.Seconds()), AcquireTime: now, RenewTime: now,
	}
	held, _, err := l.Get(ctx)
	if apierrors.IsNotFound(err) {
		return l.Create(ctx, ours)
	}
	if err != nil {
		return err
	}
	ours.LeaderTransitions = held.LeaderTransitions + 1
	return l.Update(ctx, ours)
}

// Hold has client-go's elector renew a seized Lease until the context ends, and then give it up.
// Unlike the manager's election it outlives the loss of the Lease: a restart would only seize it back.
func (l *Lock) Hold(ctx context.Context, log *slog.Logger) error {
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: l, Name: Name, ReleaseOnCancel: true,
		LeaseDuration: l.duration, RenewDeadline: l.RenewDeadline(), RetryPeriod: l.RetryPeriod(),
		Callbacks: leaderelection.LeaderCallbacks{OnStartedLeading: func(context.Context) {}, OnStoppedLeading: func() {}},
	})
	if err != nil {
		return err
	}
	wait.UntilWithContext(logr.NewContextWithSlogLogger(ctx, log), elector.Run, l.RetryPeriod())
	return nil
}

func inForce(record *resourcelock.LeaderElectionRecord) bool {
	return record.HolderIdentity != "" && time.Since(record.RenewTime.Time) < time.Duration(record.LeaseDurationSeconds)*time.Second
}

// Active names a controller that holds its Lease, in any namespace. It returns "" if there is none.
func Active(ctx context.Context, cluster kubernetes.Interface) (holder string, err error) {
	leases, err := cluster.CoordinationV1().Leases("").List(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + Name})
	if err != nil {
		return "", fmt.Errorf("looking for Lease %s: %w", Name, err)
	}
	for i := range leases.Items {
		if lease := &leases.Items[i]; lease.Name == Name && inForce(resourcelock.LeaseSpecToLeaderElectionRecord(&lease.Spec)) {
			return ptr.Deref(lease.Spec.HolderIdentity, "") + " in namespace " + lease.Namespace, nil
		}
	}
	return "", nil
}
