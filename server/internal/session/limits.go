package session

import (
	"fmt"
	"strings"

	"github.com/plimsoll-autoscaler/plimsoll/internal/wire"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

const (
	// mostObjects is above 50,000 nodes of 110 pods each.
	mostObjects = 10_000_000
	// largestJSON is above what the API server stores for one object.
	largestJSON = 4 << 20
	deepestJSON = 100
	// Each dry run holds a model of a whole cluster.
	mostDryRuns = 4
)

// checkChanges applies the limits that need no model. The path is that of the changes in their request.
func checkChanges(changes *plimsollv1.ClusterChanges, path string) error {
	for i, class := range changes.GetPodClasses() {
		if err := checkJSON(class.GetPodJson()); err != nil {
			return wire.Errorf(wire.LimitExceeded, "%s.pod_classes[%d].pod_json: %v", path, i, err)
		}
	}
	for i, object := range changes.GetObjects() {
		if err := checkJSON(object.GetJson()); err != nil {
			return wire.Errorf(wire.LimitExceeded, "%s.objects[%d].json: %v", path, i, err)
		}
	}
	return nil
}

func checkJSON(text string) error {
	if len(text) > largestJSON {
		return fmt.Errorf("%d bytes is past the limit of %d", len(text), largestJSON)
	}
	if strings.Count(text, "{")+strings.Count(text, "[") <= deepestJSON {
		return nil
	}
	depth, quoted := 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '"':
			quoted = !quoted
		case quoted && c == '\\':
			i++
		case quoted:
		case c == '{' || c == '[':
			if depth++; depth > deepestJSON {
				return fmt.Errorf("nesting is past the limit of %d levels", deepestJSON)
			}
		case c == '}' || c == ']':
			depth--
		}
	}
	return nil
}
