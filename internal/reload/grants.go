package reload

import (
	"errors"
	"fmt"
	"strings"
)

// mostFaults is how many of a file's bad entries an error names.
const mostFaults = 10

// partialError is about a file that has good entries too.
type partialError struct{ error }

// Grants follows a file that says whom to trust. Only its good entries as it now stands are ever in force,
// and none while it cannot be read: keeping earlier ones would undo a revocation. It fails if the file
// cannot be read at first, or has only bad entries.
func Grants[T any](parse func(content []byte) (value T, good int, faults []error), path string) (*Value[T], error) {
	v := &Value[T]{paths: []string{path}}
	v.parse = func(contents [][]byte) (T, error) {
		value, good, faults := parse(contents[0])
		return value, describe(good, faults)
	}
	v.none = func() T {
		value, _, _ := parse(nil)
		return value
	}
	return v.first()
}

func describe(good int, faults []error) error {
	if len(faults) == 0 {
		return nil
	}
	var texts []string
	for _, fault := range faults[:min(len(faults), mostFaults)] {
		texts = append(texts, fault.Error())
	}
	if len(faults) > mostFaults {
		texts = append(texts, fmt.Sprint("and ", len(faults)-mostFaults, " more"))
	}
	text := strings.Join(texts, "; ")
	if good == 0 {
		return errors.New(text)
	}
	return partialError{fmt.Errorf("%s (good entries in force: %d)", text, good)}
}
