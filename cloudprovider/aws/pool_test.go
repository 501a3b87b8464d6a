package aws

import (
	"strings"
	"testing"
)

func FuzzParsePool(f *testing.F) {
	f.Add(`{name: web, launchTemplate: lt-1a, subnets: [subnet-1], selector: "a in (b)", maxSize: 0}`)
	f.Fuzz(func(t *testing.T, text string) {
		pool, err := ParsePool(text)
		if err != nil {
			return
		}
		if spec, err := pool.spec(); err == nil && (strings.ContainsAny(spec.Name, "*?/") || spec.MaxSize < spec.MinSize || len(spec.CapacityTypes) == 0) {
			t.Errorf("accepted %+v", spec)
		}
	})
}
