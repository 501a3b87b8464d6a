// Package golden compares a test's output with a file of reviewed text.
package golden

import (
	"flag"
	"os"
	"slices"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite golden files instead of comparing with them")

// Check fails the test unless the file holds got. With -update, it writes the file.
func Check(t testing.TB, path, got string) {
	t.Helper()
	if *update {
		if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	const end = "(the end)"
	gotLines, wantLines := append(strings.Split(got, "\n"), end), append(strings.Split(string(want), "\n"), end)
	if slices.Equal(gotLines, wantLines) {
		return
	}
	i := 0
	for gotLines[i] == wantLines[i] {
		i++
	}
	t.Errorf("%s:%d differs; run this package's tests with -update and review the change\n got: %s\nwant: %s", path, i+1, gotLines[i], wantLines[i])
}
