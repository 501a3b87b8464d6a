package asg

import (
	"testing"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
)

func FuzzApplyTags(f *testing.F) {
	f.Add("resources/ephemeral-storage", "100Gi")
	f.Add("taint/dedicated", ":NoSchedule")
	f.Fuzz(func(t *testing.T, key, value string) {
		template := &cloudprovider.NodeTemplate{Labels: map[string]string{}, Allocatable: map[string]string{}}
		_ = applyTags(template, map[string]string{templateTags + key: value})
		for _, text := range template.Allocatable {
			if _, err := resource.ParseQuantity(text); err != nil {
				t.Errorf("accepted %q: %v", text, err)
			}
		}
		for _, taint := range template.Taints {
			if taint.Key == "" || taint.Effect == "" {
				t.Errorf("accepted %+v", taint)
			}
		}
	})
}
