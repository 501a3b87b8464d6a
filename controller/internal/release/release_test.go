package release

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/plimsoll-autoscaler/plimsoll/controller/api/v1alpha1"
	"github.com/plimsoll-autoscaler/plimsoll/controller/internal/hpa"
)

func TestEveryFieldThatAnHPALacksIsNamed(t *testing.T) {
	var spec v1alpha1.WorkloadScalerSpec
	if err := yaml.UnmarshalStrict([]byte(`{selectionStrategy: OwnerReference, schedules: [{}], headroom: 1, prediction: {}, paused: true}`), &spec); err != nil {
		t.Fatal(err)
	}
	// These only say how the scaler goes about what the others ask.
	means := []string{"Decider", "PausedReplicas", "AdoptHPA"}
	named := strings.Join(beyondStock(spec), ", ")
	for _, field := range reflect.VisibleFields(reflect.TypeOf(spec)) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if _, stock := reflect.TypeFor[hpa.Spec]().FieldByName(field.Name); !stock && !slices.Contains(means, field.Name) && !strings.Contains(named, name) {
			t.Errorf("%s is not among %q", name, named)
		}
	}
}
