// Package whatif turns saved snapshots, kubectl's output and manifests into a snapshot, and plans for it.
package whatif

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// StandardInput is the path that stands for standard input.
const StandardInput = "-"

var extensions = []string{".json", ".yaml", ".yml"}

// readPath reads a file, a folder's YAML and JSON files at any depth, or stdin.
func (in *input) readPath(path string, stdin io.Reader) error {
	if path == StandardInput {
		data, err := io.ReadAll(stdin)
		if err != nil {
			return fmt.Errorf("standard input: %w", err)
		}
		return in.read("standard input", data)
	}
	files, err := filesAt(path)
	if err != nil {
		return err
	}
	for _, file := range files {
		data, err := os.ReadFile(file)
		if err != nil {
			return err
		}
		if err := in.read(file, data); err != nil {
			return err
		}
	}
	return nil
}

func filesAt(path string) (files []string, err error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return []string{path}, nil //nolint:nilerr // Reading the file words the error better.
	}
	err = fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return fmt.Errorf("%s: %w", path, err)
		case name != "." && strings.HasPrefix(entry.Name(), "."):
			if entry.IsDir() {
				return fs.SkipDir
			}
		case !entry.IsDir() && slices.Contains(extensions, strings.ToLower(filepath.Ext(name))):
			files = append(files, filepath.Join(path, name))
		}
		return nil
	})
	if err == nil && len(files) == 0 {
		err = fmt.Errorf("folder %s holds no YAML or JSON file", path)
	}
	return files, err
}

// Save writes a file that only its owner can read. A failure leaves an earlier file of that name whole.
func Save(path string, data []byte) error {
	// A pipe, a device or a link is written through, not replaced.
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		return os.WriteFile(path, data, 0o600)
	}
	draft, err := os.CreateTemp(filepath.Dir(path), ".plimsoll-*")
	if err != nil {
		return fmt.Errorf("%s: %w", path, errors.Unwrap(err))
	}
	_, err = draft.Write(data)
	if err = errors.Join(err, draft.Close()); err == nil {
		err = os.Rename(draft.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(draft.Name()))
	}
	return nil
}
