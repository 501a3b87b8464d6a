package main

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/crds"
)

func newCRDsCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "crds",
		Short:   "Print the WorkloadScaler CRD",
		Long:    "Print the CustomResourceDefinition of WorkloadScaler that belongs to this version, as YAML.",
		Example: "  plimsoll crds | kubectl apply -f -",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := io.WriteString(cmd.OutOrStdout(), crds.Manifest)
			return err
		},
	}
}
