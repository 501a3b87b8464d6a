package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"

	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/kubeconfig"
)

// kubeFlags say how to reach the cluster.
type kubeFlags struct {
	path string
}

func (f *kubeFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.path, "kubeconfig", "", "kubeconfig `file` (default: $KUBECONFIG, ~/.kube/config, or the pod's service account)")
}

// load returns the connection, and the namespace of the pod or of the kubeconfig's context.
func (f *kubeFlags) load() (config *rest.Config, namespace string, err error) {
	config, namespace, err = kubeconfig.Load(f.path)
	if errors.Is(err, kubeconfig.ErrNone) {
		err = fmt.Errorf("%w; pass --kubeconfig or set KUBECONFIG", err)
	}
	return config, namespace, err
}
