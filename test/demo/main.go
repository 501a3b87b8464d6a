// Command demo scales a local control plane up and down with Plimsoll, and tells the story in the terminal.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
)

func main() {
	binary := flag.String("plimsoll", "bin/plimsoll", "the plimsoll binary")
	stay := flag.Bool("stay", false, "stay up after the cycle, until Ctrl-C")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Stdout, *binary, *stay)
	interrupted := ctx.Err() != nil
	stop()
	if err != nil && !interrupted {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, out io.Writer, binary string, stay bool) error {
	fmt.Fprintln(out, "Starting etcd, kube-apiserver, kube-controller-manager, kube-scheduler and both halves of Plimsoll.")
	fmt.Fprintln(out, "The kubelets, the metrics and the cloud are simulated.")
	fmt.Fprintln(out, "The cloud has a catalogue: four sizes of machine in three zones, on demand and as spot. Plimsoll chooses each node from it.")
	s := &stage{binary: binary}
	defer s.strike()
	if err := s.set(ctx); err != nil {
		return err
	}
	s.printAddresses(out)

	n := newNarrator(out, s)
	for _, a := range acts {
		if err := n.play(ctx, a); err != nil {
			return err
		}
	}
	if killed := s.registrar.Killed(); len(killed) > 0 {
		return fmt.Errorf("nodes were deleted under pods that had not been evicted: %v", killed)
	}
	fmt.Fprintln(out, "\nThe cycle is complete.")
	if !stay {
		fmt.Fprintln(out, "`make demo DEMOFLAGS=--stay` keeps the cluster up for you to try.")
		return nil
	}
	s.printAddresses(out)
	fmt.Fprintf(out, suggestions, binary, s.backendAddress)
	for ctx.Err() == nil {
		if _, err := n.tell(ctx); err != nil {
			return err
		}
	}
	return nil
}

const suggestions = `
Try these in another terminal. Ctrl-C here stops everything.

  %[1]s status --insecure --backend %[2]s
  %[1]s explain workload Deployment/default/shop --insecure --backend %[2]s
  kubectl create deployment batch --image=example.com/batch --replicas=3
  kubectl set resources deployment batch --requests=cpu=6

`
