// Package reload keeps a value in step with the files that it is read from.
package reload

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"
)

// Interval is the least time between two looks at the files.
const Interval = time.Second

// Value is what some files hold. It compares contents, since a mounted Secret changes by
// swapping a link, which neither modification times nor file watches show reliably.
type Value[T any] struct {
	paths []string
	parse func(contents [][]byte) (T, error)
	// none replaces the value while a file cannot be read. If it is nil, the last good value stays.
	none func() T

	mu       sync.Mutex
	checked  time.Time
	contents [][]byte
	value    T
	err      error
}

// New reads the files, and fails if they cannot be read or parsed. Later mistakes leave the last good value in force.
func New[T any](parse func(contents [][]byte) (T, error), paths ...string) (*Value[T], error) {
	v := &Value[T]{paths: paths, parse: parse}
	return v.first()
}

func (v *Value[T]) first() (*Value[T], error) {
	if _, err := v.Get(time.Now()); err != nil && !errors.As(err, new(partialError)) {
		return nil, err
	}
	return v, nil
}

// Get returns the value in force, and why the files as they now stand are not used whole, if they are not.
func (v *Value[T]) Get(now time.Time) (T, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if now.Sub(v.checked) >= Interval {
		v.checked = now
		v.read()
	}
	return v.value, v.err
}

func (v *Value[T]) read() {
	contents := make([][]byte, len(v.paths))
	for i, path := range v.paths {
		var err error
		if contents[i], err = os.ReadFile(path); err != nil {
			v.contents, v.err = nil, err
			if v.none != nil {
				v.value = v.none()
			}
			return
		}
	}
	if slices.EqualFunc(contents, v.contents, bytes.Equal) {
		return
	}
	v.contents = contents
	value, err := v.parse(contents)
	if err == nil || v.none != nil {
		v.value = value
	}
	v.err = nil
	if err != nil {
		v.err = fmt.Errorf("%s: %w", strings.Join(v.paths, ", "), err)
	}
}
