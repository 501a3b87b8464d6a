package main

import (
	"archive/tar"
	"bytes"
	"crypto/x509"
	"debug/elf"
	"encoding/binary"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"runtime"
	"slices"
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

var archive = flag.String("archive", "", "build the real programs, and write the files that this machine would pull to this tar `file`")

var machines = map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// newJob has no credentials, and programs that are no more than a header.
func newJob(t *testing.T) job {
	j := job{version: "v1.2.3", programs: t.TempDir(), output: filepath.Join(t.TempDir(), "image"), keychain: authn.NewMultiKeychain()}
	for architecture, machine := range machines {
		folder := filepath.Join(j.programs, architecture)
		program := must(binary.Append(nil, binary.LittleEndian, elf.Header64{
			Ident: [16]byte{0x7f, 'E', 'L', 'F', byte(elf.ELFCLASS64), byte(elf.ELFDATA2LSB), 1}, Version: 1, Machine: uint16(machine),
		}))
		if err := errors.Join(os.Mkdir(folder, 0o700), os.WriteFile(filepath.Join(folder, "plimsoll"), program, 0o700)); err != nil {
			t.Fatal(err)
		}
	}
	return j
}

// newRegistry returns a repository on loopback that only the stored login may use.
func newRegistry(t *testing.T) string {
	store := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "dummy" {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		store.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	host, folder := server.Listener.Addr().String(), t.TempDir()
	login := fmt.Sprintf(`{"auths": {%q: {"username": "me", "password": "dummy"}}}`, host)
	if err := os.WriteFile(filepath.Join(folder, "config.json"), []byte(login), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("DOCKER_CONFIG", folder)
	return host + "/plimsoll"
}

func TestEachArchitecturePullsItsOwnPrograms(t *testing.T) {
	j := newJob(t)
	j.push, j.keychain = newRegistry(t), authn.DefaultKeychain
	if *archive != "" {
		build := exec.Command("deploy/release/image.sh", j.version, j.output, j.push, "amd64", "arm64")
		build.Dir, build.Stdout, build.Stderr = "../..", os.Stdout, os.Stderr
		if err := build.Run(); err != nil {
			t.Fatal(err)
		}
	} else if first, second := must(j.run()), must(j.run()); first != second {
		t.Errorf("two builds differ: %s and %s", first, second)
	}
	if err := validate.Index(must(layout.ImageIndexFromPath(j.output))); err != nil {
		t.Error(err)
	}
	for architecture, machine := range machines {
		platform := v1.Platform{OS: "linux", Architecture: architecture}
		image := must(remote.Image(must(name.NewTag(j.push+":v1.2.3")), remote.WithPlatform(platform), remote.WithAuthFromKeychain(j.keychain)))
		packed := must(io.ReadAll(mutate.Extract(image)))
		files, config := unpack(t, packed, machine), must(image.ConfigFile())
		if config.Architecture != architecture || config.Config.User != "65532:65532" || len(files[config.Config.Entrypoint[0]]) == 0 {
			t.Errorf("%s has %+v", architecture, config)
		}
		if !x509.NewCertPool().AppendCertsFromPEM(files["/etc/ssl/certs/ca-certificates.crt"]) {
			t.Error("there are no authorities")
		}
		if *archive != "" && architecture == runtime.GOARCH {
			if err := os.WriteFile(*archive, packed, 0o600); err != nil {
				t.Fatal(err)
			}
		}
	}
}

// unpack checks that anyone may use each file and only root change it, and that each program is a static one for the machine.
func unpack(t *testing.T, packed []byte, machine elf.Machine) map[string][]byte {
	files, reader := map[string][]byte{}, tar.NewReader(bytes.NewReader(packed))
	for header, err := reader.Next(); err == nil; header, err = reader.Next() {
		content := must(io.ReadAll(reader))
		files["/"+header.Name] = content
		if others := header.Mode & 0o7; header.Uid != 0 || others != 0o5 && (others != 0o4 || strings.HasPrefix(header.Name, "usr")) {
			t.Errorf("%s has the mode %o and the owner %d", header.Name, header.Mode, header.Uid)
		}
		if header.Typeflag == tar.TypeReg && path.Dir(header.Name) == binaries {
			program := must(elf.NewFile(bytes.NewReader(content)))
			dynamic := slices.ContainsFunc(program.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP })
			if t.Logf("%s: %d bytes for %s", header.Name, len(content), program.Machine); program.Machine != machine || dynamic {
				t.Errorf("%s is not a static program for %s", header.Name, machine)
			}
		}
	}
	return files
}

func TestAMissingLoginShowsBeforeAnythingIsBuilt(t *testing.T) {
	j := job{version: "v1", push: newRegistry(t), keychain: authn.NewMultiKeychain()}
	if _, err := j.run(); err == nil || !strings.Contains(err.Error(), "cannot push to "+j.push) {
		t.Errorf("got %v", err)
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
