package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"runtime"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/plimsoll-autoscaler/plimsoll/cmd/plimsoll/internal/subject"
	"github.com/plimsoll-autoscaler/plimsoll/cmd/plimsoll/internal/whatif"
	"github.com/plimsoll-autoscaler/plimsoll/internal/display"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// planSource answers GetPlan, from a backend or for a snapshot. Its errors are worded for people.
type planSource struct {
	getPlan subject.GetPlan
	now     func() time.Time
	close   func()
	// namespace is that of the kubeconfig's context, if the backend was found through one.
	namespace string
}

func (s *planSource) askWithProgress(cmd *cobra.Command, request *plimsollv1.GetPlanRequest) (*plimsollv1.GetPlanResponse, error) {
	defer showProgress(cmd, "Getting the plan")()
	return s.getPlan(cmd.Context(), request)
}

// askForSnapshot returns a reply that has a snapshot.
func (s *planSource) askForSnapshot(cmd *cobra.Command) (*plimsollv1.GetPlanResponse, error) {
	reply, err := s.askWithProgress(cmd, &plimsollv1.GetPlanRequest{View: plimsollv1.PlanView_PLAN_VIEW_SNAPSHOT})
	if err == nil && reply.GetSnapshot() == nil {
		return nil, errors.New("the backend sent no snapshot")
	}
	return reply, err
}

func backendSource(flags *backendFlags) (*planSource, error) {
	backend, err := flags.connect()
	if err != nil {
		return nil, exitError{err, exitUsage}
	}
	return &planSource{
		getPlan: func(ctx context.Context, request *plimsollv1.GetPlanRequest) (*plimsollv1.GetPlanResponse, error) {
			reply, err := backend.GetPlan(ctx, request)
			if err != nil {
				return nil, flags.describe(err)
			}
			return reply, nil
		},
		now:   time.Now,
		close: func() { _ = backend.Close() },
	}, nil
}

// snapshotSource plans for the cluster that the files describe, and tells the user what that took for granted.
func snapshotSource(cmd *cobra.Command, paths []string, options whatif.Options) (*planSource, error) {
	// Reading and planning do not watch the context and leave nothing to tidy up, so Ctrl-C may end them at once.
	signal.Reset(os.Interrupt, syscall.SIGTERM)
	// The collector paces itself by the live heap, which starts near zero, and would take a third of a short run.
	// These pages count towards that heap, but are never touched and so take no memory.
	ballast := make([]byte, 48<<20)
	done := showProgress(cmd, "Reading")
	snapshot, notes, err := whatif.Load(cmd.Context(), paths, cmd.InOrStdin(), options, time.Now())
	done()
	if err != nil {
		return nil, err
	}
	for _, note := range notes {
		cmd.PrintErrln("Note:", display.Escape(note))
	}
	getPlan := func(ctx context.Context, request *plimsollv1.GetPlanRequest) (*plimsollv1.GetPlanResponse, error) {
		return whatif.Plan(ctx, snapshot, request)
	}
	return &planSource{getPlan: getPlan, now: snapshot.GetTime().AsTime, close: func() { runtime.KeepAlive(ballast) }}, nil
}

// reportFlags say where status and explain get a report, and how they show it.
type reportFlags struct {
	backend  askingFlags
	snapshot string
	output   outputFlag
}

func (f *reportFlags) register(cmd *cobra.Command) {
	f.backend.register(cmd)
	f.output.register(cmd)
	cmd.Flags().StringVar(&f.snapshot, "snapshot", "", "answer from this saved snapshot `file` instead of a backend")
	cmd.MarkFlagsMutuallyExclusive("backend", "snapshot")
}

func (f *reportFlags) open(cmd *cobra.Command) (*planSource, error) {
	if f.snapshot == "" {
		return f.backend.open(cmd.Context())
	}
	return snapshotSource(cmd, []string{f.snapshot}, whatif.Options{Namespace: defaultNamespace})
}
