// Package lease keeps the Lease that names the active controller and counts changes of leader.
package lease

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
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

// Seize takes the Lease from whoever holds it, for a controller that runs without an election.
func (l *Lock) Seize(ctx context.Context) error {
	// On a slow API server, attempts with no pause can fall in step with the holder's renewals and lose to each.
	pauses := wait.Backoff{Steps: 20, Duration: l.duration / 100, Jitter: 5}
	lostRace := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	if err := retry.OnError(pauses, lostRace, func() error { return l.write(ctx, true) }); err != nil {
		return fmt.Errorf("writing Lease %s: %w", l.Describe(), err)
	}
	return nil
}

// Hold renews a seized Lease until the context ends, and then gives it up.
// It leaves the Lease to any controller that seizes it later, for as long as that one renews it.
func (l *Lock) Hold(ctx context.Context, log *slog.Logger) {
	renewals := time.NewTicker(l.duration / 3)
	defer renewals.Stop()
	for {
		select {
		case <-renewals.C:
			if err := l.write(ctx, false); err != nil && ctx.Err() == nil {
				log.Warn("cannot renew the Lease", "lease", l.Describe(), "error", err)
			}
		case <-ctx.Done():
			l.giveUp(context.WithoutCancel(ctx))
			return
		}
	}
}

func (l *Lock) write(ctx context.Context, seize bool) error {
	now := metav1.Now()
	ours := resourcelock.LeaderElectionRecord{
		HolderIdentity: l.Identity(), LeaseDurationSeconds: int(l.duration.Seconds()), AcquireTime: now, RenewTime: now,
	}
	held, _, err := l.Get(ctx)
	switch {
	case apierrors.IsNotFound(err):
		return l.Create(ctx, ours)
	case err != nil:
		return err
	case held.HolderIdentity == l.Identity():
		ours.AcquireTime, ours.LeaderTransitions = held.AcquireTime, held.LeaderTransitions
	case seize || !inForce(held):
		ours.LeaderTransitions = held.LeaderTransitions + 1
	default:
		return nil
	}
	return l.Update(ctx, ours)
}

func (l *Lock) giveUp(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	if held, _, err := l.Get(ctx); err == nil && held.HolderIdentity == l.Identity() {
		held.HolderIdentity = ""
		_ = l.Update(ctx, *held) // Otherwise the Lease runs out by itself.
	}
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
