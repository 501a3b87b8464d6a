package source_test

import (
	"testing"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/providertest"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/sim"
	"github.com/plimsoll-autoscaler/plimsoll/internal/provider/source"
)

func TestANamedProviderConforms(t *testing.T) {
	providertest.Run(t, source.Set{{Name: "a", Provider: sim.New(sim.Config{Groups: []sim.Group{{ID: "x", MaxSize: 5, InitialSize: 1}}})}}, providertest.Options{Group: "a/x"})
}
