package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"runtime"
	"time"

	"github.com/spf13/cobra"

	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

func newPageCommand() *cobra.Command {
	var (
		installation installationFlags
		port         uint16
		noBrowser    bool
	)
	cmd := &cobra.Command{
		Use:   "page",
		Short: "Open the status page of the cluster's backend",
		Long: `Open the status page of the backend that the chart has installed, with only a kubeconfig.

It serves the page on loopback, under a secret path, until it is stopped, and opens that in
$BROWSER or the system's browser. A backend elsewhere serves its page at its --http-listen.`,
		Example: `  plimsoll page
  plimsoll page --context production --no-browser`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			backend, _, err := installation.find(cmd.Context())
			if err != nil {
				return err
			}
			// A missing right is better told here than in a browser.
			if _, err := backend.GetPlan(cmd.Context(), &plimsollv1.GetPlanRequest{AllowPartial: true}); err != nil {
				return err
			}
			listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
			if err != nil {
				return fmt.Errorf("--port: %w", err)
			}
			page, origin := backend.Page(), "http://"+listener.Addr().String()
			_, _ = fmt.Fprintln(cmd.OutOrStdout(), origin+page.Path())
			cmd.PrintErrln("The page is at that address until you press Ctrl-C.")
			if !noBrowser {
				go openBrowser(cmd, origin+page.OneTimePath())
			}
			web := &http.Server{Handler: page, ReadHeaderTimeout: 10 * time.Second}
			context.AfterFunc(cmd.Context(), func() { _ = web.Close() })
			if err := web.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
				return err
			}
			return nil
		},
	}
	installation.register(cmd)
	cmd.Flags().Uint16Var(&port, "port", 0, "the local `port` (default: a free one)")
	cmd.Flags().BoolVar(&noBrowser, "no-browser", false, "only print the address")
	return cmd
}

func openBrowser(cmd *cobra.Command, address string) {
	opener := "xdg-open"
	if runtime.GOOS == "darwin" {
		opener = "open"
	}
	if err := exec.Command(cmp.Or(os.Getenv("BROWSER"), opener), address).Run(); err != nil {
		cmd.PrintErrf("No browser could be started (%v), so open the address yourself.\n", err)
	}
}
