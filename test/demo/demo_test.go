package main

import (
	"io"
	"regexp"
	"strings"
	"testing"

	"github.com/plimsoll-autoscaler/plimsoll/test/internal/plimsoll"
)

func TestShowsTheWholeCycle(t *testing.T) {
	var out strings.Builder
	if err := run(t.Context(), io.MultiWriter(&out, t.Output()), plimsoll.Binary(t), false); err != nil {
		t.Fatal(err)
	}
	story := `(?s)Status page +http://127.*KUBECONFIG=/.*load rises.*RESIZE +workers: [^\n]*order was for \d+ of \w+/zone-.*replicas 28, pending pods 0` +
		`.*takes a spot machine back.*DRAIN +workers-\d+: [^\n]*spot interruption` +
		`.*load falls.*can be replaced by [^\n]*thrifty/.*replicas 2, pending pods 0 \| nodes [12] .*bill has fallen.*complete`
	if !regexp.MustCompile(story).MatchString(out.String()) {
		t.Errorf("the output does not match %s", story)
	}
}
