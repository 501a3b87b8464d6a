// Package tool finds the outside programs that builds and tests run, and installs the missing ones.
//
// A program is the pinned one, unless a folder in PLIMSOLL_TOOLS has it. It is installed into a cache: from
// conda-forge, which takes seconds, or else by a Go build, which needs nothing but Go.
package tool

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

// Path returns the absolute path of the named program, installing it first if need be.
func Path(ctx context.Context, name string) (string, error) {
	i := slices.IndexFunc(catalogue, func(s source) bool { return s.programs[name] != "" })
	if i < 0 {
		return "", fmt.Errorf("no program named %q is pinned in test/internal/tool/catalogue.go", name)
	}
	for _, folder := range filepath.SplitList(os.Getenv("PLIMSOLL_TOOLS")) {
		if path := filepath.Join(folder, name); exists(path) {
			return filepath.Abs(path)
		}
	}
	pinned, err := catalogue[i].withKubernetes(os.Getenv("PLIMSOLL_KUBERNETES"))
	if err != nil {
		return "", err
	}
	path, err := pinned.install(ctx, name)
	if err != nil {
		return "", fmt.Errorf("install %s (or name its folder in PLIMSOLL_TOOLS): %w", name, err)
	}
	return path, nil
}

// Require is Path for a test, which fails if the program cannot be had.
func Require(t testing.TB, name string) string {
	t.Helper()
	path, err := Path(t.Context(), name)
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// InRepository returns the absolute form of a path relative to the top of the checkout.
func InRepository(path string) string {
	folder, err := os.Getwd()
	for err == nil && !exists(filepath.Join(folder, "buf.yaml")) {
		if folder == filepath.Dir(folder) {
			err = errors.New("the working directory is outside the checkout")
		}
		folder = filepath.Dir(folder)
	}
	if err != nil {
		panic(err)
	}
	return filepath.Join(folder, path)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
