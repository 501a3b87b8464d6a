// Package providertest runs the conformance suite on a Go provider, with plain testing:
//
//	func TestConformance(t *testing.T) {
//		providertest.Run(t, newProvider(), providertest.Options{Group: "test"})
//	}
package providertest

import (
	"cmp"
	"context"
	"testing"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	"github.com/plimsoll-autoscaler/plimsoll/internal/provider/conformance"
)

// Options say what to test, and how slow it may be.
type Options struct {
	// Group is the ID of a settled group with room for two more instances. Use a small one made for
	// the test: the suite creates and deletes machines in it, and a faulty provider could delete others.
	Group string
	// Offering is what to launch, if the group has a catalogue. The default is the cheapest on demand.
	Offering string
	// Patience is how long a change may take to show, a boot included. The default is 5 minutes.
	Patience time.Duration
	// Quiet is how long the group is watched for late effects after each step. Make it longer than
	// reads lag behind writes. The default is 20 milliseconds, which suits a fake cloud.
	Quiet time.Duration
	// Nodes, if set, returns the cluster's Nodes by provider ID, which the instances must match.
	Nodes func(context.Context) (map[string]cloudprovider.Node, error)
}

// Run reports each case as a subtest, and puts the group back to its size. The cases build on
// each other, so -run chooses which are reported, not which are carried out.
func Run(t *testing.T, provider cloudprovider.Provider, options Options) {
	t.Helper()
	suite, err := conformance.New(t.Context(), provider, conformance.Options{
		Group: options.Group, Offering: options.Offering, Nodes: options.Nodes,
		Patience: cmp.Or(options.Patience, 5*time.Minute), Quiet: cmp.Or(options.Quiet, 20*time.Millisecond),
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Log(suite.Notice())
	suite.Run(t.Context(), func(result conformance.Result) {
		if result.NotRun != "" {
			t.Logf("not run: %s: %s", result.Case, result.NotRun)
			return
		}
		t.Run(result.Case, func(t *testing.T) {
			if result.Failure != nil {
				t.Errorf("%v\nTo fix: %s", result.Failure, result.Fix)
			}
		})
	})
}
