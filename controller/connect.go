package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/plimsoll-autoscaler/plimsoll/controller/api/v1alpha1"
	"github.com/plimsoll-autoscaler/plimsoll/controller/internal/lease"
	"github.com/plimsoll-autoscaler/plimsoll/internal/version"
)

// +kubebuilder:rbac:groups="",resources=namespaces,resourceNames=kube-system,verbs=get

const (
	// The API server's own priority and fairness protects it. These only bound a runaway.
	clientQPS, clientBurst = 500, 1000
	firstContactTimeout    = 15 * time.Second
	shutdownTimeout        = 10 * time.Second
)

// cluster is an API server that has answered.
type cluster struct {
	kubernetes.Interface
	objects      dynamic.Interface
	config       *rest.Config
	uid, release string
}

func connect(ctx context.Context, config *rest.Config, dryRun bool) (*cluster, error) {
	config = rest.CopyConfig(config)
	if dryRun {
		config.Wrap(func(next http.RoundTripper) http.RoundTripper { return readOnly{next} })
	}
	config.UserAgent = cmp.Or(config.UserAgent, "plimsoll/"+version.String())
	config.QPS, config.Burst = cmp.Or(config.QPS, clientQPS), cmp.Or(config.Burst, clientBurst)
	clientset, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("kubeconfig: %w", err)
	}
	objects, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("kubeconfig: %w", err)
	}
	ctx, cancel := context.WithTimeout(ctx, firstContactTimeout)
	defer cancel()
	system, err := clientset.CoreV1().Namespaces().Get(ctx, metav1.NamespaceSystem, metav1.GetOptions{})
	if err != nil {
		return nil, fmt.Errorf("cannot use the Kubernetes API server at %s: %w", config.Host, err)
	}
	release, err := clientset.Discovery().ServerVersionWithContext(ctx)
	if err != nil {
		return nil, fmt.Errorf("cannot read the version of the Kubernetes API server at %s: %w", config.Host, err)
	}
	return &cluster{Interface: clientset, objects: objects, config: config, uid: string(system.UID), release: release.GitVersion}, nil
}

// readOnly makes a dry run's promise hold for every client, whatever the code above it does.
type readOnly struct{ next http.RoundTripper }

func (r readOnly) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method == http.MethodGet || request.URL.Query().Get("dryRun") == metav1.DryRunAll {
		return r.next.RoundTrip(request)
	}
	if request.Body != nil {
		_ = request.Body.Close()
	}
	return nil, errors.New("a dry run writes nothing")
}

func newManager(s settings, config *rest.Config, newCache cache.NewCacheFunc, lock *lease.Lock) (manager.Manager, error) {
	scheme := runtime.NewScheme()
	if err := errors.Join(clientgoscheme.AddToScheme(scheme), v1alpha1.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	return manager.New(config, manager.Options{
		Scheme:                  scheme,
		NewCache:                newCache,
		Logger:                  logr.FromSlogHandler(s.Logger.Handler()),
		Metrics:                 metricsserver.Options{BindAddress: "0"},
		GracefulShutdownTimeout: new(shutdownTimeout),

		LeaderElection:                      !s.SkipLeaderElection && !s.DryRun,
		LeaderElectionID:                    lease.Name,
		LeaderElectionResourceLockInterface: lock,
		LeaderElectionReleaseOnCancel:       true,
		LeaseDuration:                       &s.LeaseDuration,
		RenewDeadline:                       new(lock.RenewDeadline()),
		RetryPeriod:                         new(lock.RetryPeriod()),
	})
}
