package main

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/status"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/kubeconfig"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/kubeconfig/installed"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// installationFlags say in which cluster, and where in it, the chart has installed a backend.
type installationFlags struct {
	kubeFlags
	context, namespace string
}

func (f *installationFlags) register(cmd *cobra.Command) {
	f.kubeFlags.register(cmd)
	cmd.Flags().StringVar(&f.context, "context", "", "the kubeconfig's `context` (default: the current one)")
	cmd.Flags().StringVar(&f.namespace, "plimsoll-namespace", "", "the `namespace` of the chart's release (default: plimsoll, or else wherever it is found)")
}

// find also returns the namespace of the kubeconfig's context.
func (f *installationFlags) find(ctx context.Context) (_ *installed.Backend, namespace string, err error) {
	config, namespace, err := kubeconfig.LoadContext(f.path, f.context)
	if errors.Is(err, kubeconfig.ErrNone) {
		return nil, "", errors.New("no kubeconfig names a cluster: pass --kubeconfig, or name a backend with --backend, or with --insecure for `plimsoll serve --insecure`")
	}
	if err != nil {
		return nil, "", err
	}
	namespaces := []string{installed.UsualNamespace, metav1.NamespaceAll, namespace}
	if f.namespace != "" {
		namespaces = []string{f.namespace}
	}
	backend, err := installed.Find(ctx, config, namespaces...)
	return backend, namespace, err
}

// askingFlags say which backend a person asks: the one that backendFlags name, or with none of those, the cluster's.
type askingFlags struct {
	direct       backendFlags
	installation installationFlags
	changed      func(flag string) bool
}

func (f *askingFlags) register(cmd *cobra.Command) {
	f.direct.register(cmd)
	f.installation.register(cmd)
	f.changed = cmd.Flags().Changed
	cmd.Flags().Lookup("backend").Usage += "; without this or a flag for credentials, the kubeconfig leads to the cluster's backend"
}

func (f *askingFlags) open(ctx context.Context) (*planSource, error) {
	if f.changed("backend") || f.direct != (backendFlags{address: defaultBackendAddress}) {
		if f.installation != (installationFlags{}) {
			return nil, usageErrorf("--kubeconfig, --context and --plimsoll-namespace exclude --backend and the flags for its credentials")
		}
		return backendSource(&f.direct)
	}
	backend, namespace, err := f.installation.find(ctx)
	if err != nil {
		return nil, err
	}
	getPlan := func(ctx context.Context, request *plimsollv1.GetPlanRequest) (*plimsollv1.GetPlanResponse, error) {
		reply, err := backend.GetPlan(ctx, request)
		if failure, isStatus := status.FromError(err); isStatus && err != nil {
			err = refusal{failure}
		}
		return reply, err
	}
	return &planSource{getPlan: getPlan, now: time.Now, close: func() {}, namespace: namespace}, nil
}
