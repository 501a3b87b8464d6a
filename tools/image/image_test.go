package main

import (
	"archive/tar"
	"crypto/x509"
	"errors"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/validate"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// newJob has no credentials, and programs that hold the name of their architecture.
func newJob(t *testing.T) job {
	j := job{version: "v1.2.3", programs: t.TempDir(), output: filepath.Join(t.TempDir(), "image"), keychain: authn.NewMultiKeychain()}
	for _, architecture := range []string{"amd64", "arm64"} {
		folder := filepath.Join(j.programs, architecture)
		if err := errors.Join(os.Mkdir(folder, 0o700), os.WriteFile(filepath.Join(folder, "plimsoll"), []byte(architecture), 0o700)); err != nil {
			t.Fatal(err)
		}
	}
	return j
}

func TestEachArchitecturePullsItsOwnPrograms(t *testing.T) {
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	j := newJob(t)
	j.push = strings.TrimPrefix(server.URL, "http://") + "/plimsoll"
	if first, second := must(j.run()), must(j.run()); first != second {
		t.Errorf("two builds differ: %s and %s", first, second)
	}
	if err := validate.Index(must(layout.ImageIndexFromPath(j.output))); err != nil {
		t.Error(err)
	}
	for _, architecture := range []string{"amd64", "arm64"} {
		image := must(remote.Image(must(name.NewTag(j.push+":v1.2.3")), remote.WithPlatform(v1.Platform{OS: "linux", Architecture: architecture})))
		files := map[string][]byte{}
		archive := tar.NewReader(mutate.Extract(image))
		for header, err := archive.Next(); err == nil; header, err = archive.Next() {
			files["/"+header.Name] = must(io.ReadAll(archive))
			if others := header.Mode & 0o7; header.Uid != 0 || others != 0o5 && (others != 0o4 || strings.HasPrefix(header.Name, "usr")) {
				t.Errorf("%s has the mode %o and the owner %d", header.Name, header.Mode, header.Uid)
			}
		}
		config := must(image.ConfigFile())
		if config.Architecture != architecture || config.Config.User != "65532:65532" || string(files[config.Config.Entrypoint[0]]) != architecture {
			t.Errorf("%s has %+v", architecture, config)
		}
		if !x509.NewCertPool().AppendCertsFromPEM(files["/etc/ssl/certs/ca-certificates.crt"]) {
			t.Error("there are no authorities")
		}
	}
}

func TestATargetMustNameItsRegistry(t *testing.T) {
	for _, target := range []string{"plimsoll", "me/plimsoll:v1", "https://registry.example.com/plimsoll", "registry.example.com/Plimsoll"} {
		if tag, err := (job{version: "v1", push: target}).target(); err == nil {
			t.Errorf("%s was taken for %s", target, tag.Name())
		}
	}
}

func TestAFolderOfOtherFilesIsKept(t *testing.T) {
	j := newJob(t)
	j.output = j.programs
	if _, err := j.run(); err == nil || !strings.Contains(err.Error(), "not an image") {
		t.Errorf("got %v", err)
	}
}
