// Command image puts static programs into a container image for several architectures, with no container engine.
//
//	image -version v0.1.0 -output dist/image -push registry.example.com/plimsoll:v0.1.0 programs
//
// The folder holds a folder of programs for each architecture, such as programs/amd64.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

type job struct {
	version, programs string
	output, push      string
	keychain          authn.Keychain
}

func main() {
	j := job{keychain: authn.DefaultKeychain}
	flag.StringVar(&j.version, "version", "devel", "the image's version, and its tag unless -push names one")
	flag.StringVar(&j.output, "output", "dist/image", "`folder` to write an OCI image layout to")
	flag.StringVar(&j.push, "push", "", "`repository[:tag]` to push to, with the credentials that docker login or podman login stored")
	flag.Parse()
	j.programs = flag.Arg(0)
	result, err := j.run()
	if err != nil {
		fmt.Fprintln(os.Stderr, "image:", err)
		os.Exit(1)
	}
	fmt.Print(result)
}

// run returns where the image is. With no programs, it only checks that it could push.
func (j job) run() (string, error) {
	target, err := j.target()
	if err == nil && j.push != "" {
		if err = remote.CheckPushPermission(target, j.keychain, remote.DefaultTransport); err != nil {
			err = fmt.Errorf("cannot push to %s: %w", target, err)
		}
	}
	if err != nil || j.programs == "" {
		return "", err
	}
	index, err := assemble(j.programs, j.version)
	if err != nil {
		return "", err
	}
	digest, err := index.Digest()
	if err != nil {
		return "", err
	}
	if err := j.write(index); err != nil || j.push == "" {
		return fmt.Sprintf("wrote %s (%s)\n", j.output, digest), err
	}
	return fmt.Sprintf("pushed %s@%s\n", target, digest), remote.WriteIndex(target, index, remote.WithAuthFromKeychain(j.keychain))
}

// target refuses a name without a registry, which other tools would send to Docker Hub.
func (j job) target() (name.Tag, error) {
	if j.push == "" {
		return name.Tag{}, nil
	}
	full := j.push
	if !strings.Contains(full[strings.LastIndex(full, "/")+1:], ":") {
		full += ":" + strings.ReplaceAll(j.version, "+", "_")
	}
	tag, err := name.NewTag(full, name.StrictValidation)
	if err != nil || strings.Contains(full, "://") {
		return tag, fmt.Errorf("%q is not a name such as registry.example.com/plimsoll:v0.1.0", j.push)
	}
	return tag, nil
}

// write replaces an earlier layout, and nothing else.
func (j job) write(index v1.ImageIndex) error {
	if entries, _ := os.ReadDir(j.output); len(entries) > 0 {
		if _, err := os.Stat(filepath.Join(j.output, "oci-layout")); err != nil {
			return errors.New(j.output + " holds files that are not an image")
		}
		if err := os.RemoveAll(filepath.Join(j.output, "blobs")); err != nil {
			return err
		}
	}
	named := v1.Descriptor{Annotations: map[string]string{"org.opencontainers.image.ref.name": j.version}}
	_, err := layout.Write(j.output, mutate.AppendManifests(empty.Index, mutate.IndexAddendum{Add: index, Descriptor: named}))
	return err
}
