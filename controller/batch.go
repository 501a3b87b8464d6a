package controller

import (
	"context"
	"fmt"

	"k8s.io/client-go/dynamic"

	"github.com/plimsoll-autoscaler/plimsoll/controller/internal/answer"
	"github.com/plimsoll-autoscaler/plimsoll/controller/internal/watch"
	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// wireBatch follows pod groups, requests and buffers, and prepares to answer the last two.
func (c *controller) wireBatch(ctx context.Context) error {
	objects, err := dynamic.NewForConfig(c.cluster.config)
	if err != nil {
		return fmt.Errorf("kubeconfig: %w", err)
	}
	c.answers = answer.New(c.watch, objects, func(failure *plimsollv1.Reason) { c.warnings.Set(reason.StatusNotWritten, failure) })
	c.watch.FollowOptional(ctx, &watch.Optional{Cluster: c.cluster, Objects: objects, DryRun: c.DryRun, Report: func(err error) {
		c.warnings.SetError(reason.APIUnusable, err)
	}})
	return nil
}
