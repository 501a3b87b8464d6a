package controller

import (
	"context"
	"errors"
	"fmt"
	"io"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/plimsoll-autoscaler/plimsoll/controller/api/v1alpha1"
	"github.com/plimsoll-autoscaler/plimsoll/controller/internal/execute"
	"github.com/plimsoll-autoscaler/plimsoll/controller/internal/lease"
	"github.com/plimsoll-autoscaler/plimsoll/controller/internal/release"
	"github.com/plimsoll-autoscaler/plimsoll/controller/internal/steer"
)

// ReleaseOptions is where Release reports, and whether it acts.
type ReleaseOptions struct {
	// Manifests receives the HPAs as YAML, and Notes one line for each thing done. Both are required.
	Manifests, Notes io.Writer
	// DryRun reports the same and changes nothing. It also works while a controller is active.
	DryRun bool
}

// Release undoes the controller's hold on a cluster: each scaler's HPA gets the user's bounds and loses its
// owner, workloads are woken from zero, and nodes under a drain are given back. It needs no backend, refuses
// while a controller is active, and is safe to repeat.
func Release(ctx context.Context, config *rest.Config, options ReleaseOptions) error {
	config = rest.CopyConfig(config)
	config.QPS = -1 // Its calls are made one at a time.
	cluster, err := kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	holder, err := lease.Active(ctx, cluster)
	if err != nil {
		return err
	}
	if holder != "" && !options.DryRun {
		return fmt.Errorf("controller %s is active and would undo the release: stop it first, and wait for its Lease to run out", holder)
	}
	return errors.Join(releaseScalers(ctx, config, options), releaseNodes(ctx, cluster, options))
}

func releaseScalers(ctx context.Context, config *rest.Config, options ReleaseOptions) error {
	kinds := runtime.NewScheme()
	if err := errors.Join(autoscalingv2.AddToScheme(kinds), v1alpha1.AddToScheme(kinds)); err != nil {
		return err
	}
	objects, err := client.New(config, client.Options{Scheme: kinds, DryRun: &options.DryRun})
	if err != nil {
		return err
	}
	results, err := release.Scalers(ctx, objects)
	if len(results) == 0 && err == nil {
		options.note("the cluster has no WorkloadScalers")
	}
	var printErr error
	for _, result := range results {
		for _, note := range result.Notes {
			options.note(note)
		}
		if len(result.Manifest) > 0 && printErr == nil {
			_, printErr = fmt.Fprintf(options.Manifests, "---\n%s", result.Manifest)
		}
	}
	return errors.Join(err, printErr)
}

func releaseNodes(ctx context.Context, cluster kubernetes.Interface, options ReleaseOptions) error {
	released, deleting, err := execute.Release(ctx, cluster, options.DryRun)
	for _, node := range released {
		options.note("node " + node + ": its drain is called off and its taint removed")
	}
	for _, node := range deleting {
		options.note("node " + node + ": keeps its taint, because the cloud may already be deleting it; check there")
	}
	pods, podsErr := execute.ReleasePods(ctx, cluster, options.DryRun)
	for _, pod := range pods {
		options.note("pod " + pod + ": its surge is undone")
	}
	held, heldErr := steer.Release(ctx, cluster.CoreV1(), options.DryRun)
	for _, node := range held {
		options.note("node " + node + ": is no longer held for its burst")
	}
	return errors.Join(err, podsErr, heldErr)
}

func (o ReleaseOptions) note(line string) {
	if o.DryRun {
		line = "dry run: " + line
	}
	_, _ = fmt.Fprintln(o.Notes, line) // Nothing depends on a note.
}
