// Package sidecar turns a cloudprovider.Provider into a program that serves the three calls beside
// the stock backend, with TLS, health, logs and metrics:
//
//	func main() {
//		sidecar.Program{
//			Name: "plimsoll-mycloud",
//			Open: func(context.Context, *slog.Logger) (cloudprovider.Provider, error) { return newProvider(), nil },
//		}.Main()
//	}
//
// The backend reaches it as a provider of type grpc.
package sidecar

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	"github.com/plimsoll-autoscaler/plimsoll/internal/version"
)

const (
	exitFailure = 1
	exitUsage   = 2
)

// Program is a command with the subcommands serve and check.
type Program struct {
	// Name is the command's name, and Help the text above its usage.
	Name, Help string
	// Flags, if set, adds the provider's own flags to both subcommands.
	Flags func(*flag.FlagSet)
	// Open is called once the flags are parsed. It should not call the cloud, so that an outage at
	// start is reported like any other. A provider that is an io.Closer is closed at the end.
	Open func(context.Context, *slog.Logger) (cloudprovider.Provider, error)
}

// Main runs the process's command line until it ends or a signal comes, and exits.
func (p Program) Main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// Once a graceful stop has begun, a second signal ends the process at once.
	context.AfterFunc(ctx, stop)
	os.Exit(p.Run(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

// usageError is a mistake in the command line.
type usageError struct{ error }

// Run runs a command line, and returns the exit code: 1 for a failure and 2 for a wrong command line.
func (p Program) Run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	// What fails before a command starts is the command line's fault.
	code := exitUsage
	root := &cobra.Command{
		Use: p.Name, Long: p.Help, Version: version.String(), SilenceUsage: true, SilenceErrors: true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
		PersistentPreRun:  func(*cobra.Command, []string) { code = exitFailure },
	}
	if p.Flags != nil {
		own := flag.NewFlagSet(p.Name, flag.ContinueOnError)
		p.Flags(own)
		root.PersistentFlags().AddGoFlagSet(own)
	}
	root.AddCommand(p.serveCommand(), p.checkCommand())
	// Cobra takes nil for the process's own arguments.
	root.SetArgs(append([]string{}, args...))
	root.SetOut(stdout)
	root.SetErr(stderr)
	err := root.ExecuteContext(ctx)
	if err == nil {
		return 0
	}
	fmt.Fprintf(stderr, "%s: %v\n", p.Name, err)
	if errors.As(err, new(usageError)) {
		return exitUsage
	}
	return code
}

// withProvider opens the provider for the length of one call.
func (p Program) withProvider(ctx context.Context, log *slog.Logger, use func(cloudprovider.Provider) error) error {
	provider, err := p.Open(ctx, log)
	if err != nil {
		return err
	}
	if closer, closes := provider.(io.Closer); closes {
		defer closer.Close()
	}
	return use(provider)
}
