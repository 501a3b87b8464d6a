package lease

import (
	"context"
	"log/slog"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
)

// versionedCluster refuses an update of a Lease that has changed since it was read, which the elector relies on.
func versionedCluster() *fake.Clientset {
	cluster, version := fake.NewSimpleClientset(), 0
	cluster.PrependReactor("*", "leases", func(action clienttesting.Action) (bool, runtime.Object, error) {
		write, writes := action.(clienttesting.CreateAction)
		if !writes {
			return false, nil, nil
		}
		lease := write.GetObject().(*coordinationv1.Lease)
		if action.GetVerb() == "update" && lease.ResourceVersion != strconv.Itoa(version) {
			return true, nil, apierrors.NewConflict(coordinationv1.Resource("leases"), Name, nil)
		}
		version++
		lease.ResourceVersion = strconv.Itoa(version)
		return false, nil, nil
	})
	return cluster
}

func TestTheLastToSeizeTheLeaseHoldsIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := versionedCluster()
		start := func() (*Lock, context.CancelFunc) {
			lock := New(cluster, "ns", 15*time.Second)
			if err := lock.Seize(t.Context()); err != nil {
				t.Fatal(err)
			}
			ctx, stop := context.WithCancel(t.Context())
			go func() {
				if err := lock.Hold(ctx, slog.New(slog.DiscardHandler)); err != nil {
					t.Error(err)
				}
			}()
			time.Sleep(61 * time.Second)
			return lock, stop
		}
		want := func(identity string) {
			t.Helper()
			synctest.Wait()
			if holder, err := Active(t.Context(), cluster); err != nil || strings.TrimSuffix(holder, " in namespace ns") != identity {
				t.Fatalf("got %q, %v; want %q", holder, err, identity)
			}
		}

		first, stopFirst := start()
		want(first.Identity())
		second, stopSecond := start()
		want(second.Identity())
		if first.Epoch() != 1 || second.Epoch() != 2 {
			t.Errorf("epochs %d and %d", first.Epoch(), second.Epoch())
		}
		stopSecond()
		time.Sleep(10 * time.Second)
		want(first.Identity())
		third, stopThird := start()
		stopFirst()
		want(third.Identity())
		stopThird()
		want("")

		killed := New(cluster, "ns", 15*time.Second)
		if err := killed.Seize(t.Context()); err != nil || killed.Epoch() != 5 {
			t.Fatalf("epoch %d: %v", killed.Epoch(), err)
		}
		time.Sleep(15 * time.Second)
		want("")
	})
}

func TestSeizingOutlastsARunOfConflicts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := fake.NewSimpleClientset()
		if err := New(cluster, "ns", 15*time.Second).Seize(t.Context()); err != nil {
			t.Fatal(err)
		}
		calm := time.Now().Add(2 * time.Second)
		cluster.PrependReactor("update", "leases", func(clienttesting.Action) (bool, runtime.Object, error) {
			return time.Now().Before(calm), nil, apierrors.NewConflict(coordinationv1.Resource("leases"), Name, nil)
		})
		lock := New(cluster, "ns", 15*time.Second)
		if err := lock.Seize(t.Context()); err != nil || lock.Epoch() != 2 {
			t.Errorf("epoch %d: %v", lock.Epoch(), err)
		}
	})
}
