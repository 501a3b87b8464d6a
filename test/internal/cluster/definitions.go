package cluster

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"
)

// InstallCRDs applies the CustomResourceDefinition in each file that matches a pattern, after an edit.
func (c *Cluster) InstallCRDs(t testing.TB, pattern string, edit func(*apiextensionsv1.CustomResourceDefinition)) {
	t.Helper()
	files, _ := filepath.Glob(pattern)
	if len(files) == 0 {
		t.Fatalf("no file matches %s", pattern)
	}
	for _, file := range files {
		var crd apiextensionsv1.CustomResourceDefinition
		text, err := os.ReadFile(file)
		if err = errors.Join(err, yaml.Unmarshal(text, &crd)); err != nil {
			t.Fatal(err)
		}
		edit(&crd)
		manifest, err := json.Marshal(crd)
		if err != nil {
			t.Fatal(err)
		}
		c.MustApply(t, string(manifest))
	}
}
