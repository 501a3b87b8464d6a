package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"golang.org/x/crypto/x509roots/fallback/bundle"
)

const binaries = "usr/local/bin"

// assemble starts from an empty image, so that building needs no registry. The same programs give the same digest.
func assemble(folder, version string) (v1.ImageIndex, error) {
	architectures, err := os.ReadDir(folder)
	if err != nil {
		return nil, err
	}
	index := mutate.IndexMediaType(empty.Index, types.OCIImageIndex)
	for _, architecture := range architectures {
		platform := &v1.Platform{OS: "linux", Architecture: architecture.Name()}
		image, err := assembleOne(filepath.Join(folder, architecture.Name()), version, platform)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", platform, err)
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: platform}})
	}
	return index, nil
}

func assembleOne(folder, version string, platform *v1.Platform) (v1.Image, error) {
	entries, err := os.ReadDir(folder)
	if err != nil {
		return nil, err
	}
	programs := map[string][]byte{}
	for _, entry := range entries {
		if programs[path.Join(binaries, entry.Name())], err = os.ReadFile(filepath.Join(folder, entry.Name())); err != nil {
			return nil, err
		}
	}
	base, baseErr := layer(baseFiles(), 0o644)
	top, topErr := layer(programs, 0o755)
	blank := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	image, err := mutate.ConfigFile(blank, &v1.ConfigFile{
		OS: platform.OS, Architecture: platform.Architecture, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{
			User: "65532:65532", Entrypoint: []string{"/" + binaries + "/plimsoll"}, Env: []string{"PATH=/" + binaries},
			Labels: map[string]string{
				"org.opencontainers.image.source":   "https://github.com/plimsoll-autoscaler/plimsoll",
				"org.opencontainers.image.licenses": "Apache-2.0",
				"org.opencontainers.image.version":  version,
			},
		},
	})
	if err := errors.Join(baseErr, topErr, err); err != nil {
		return nil, err
	}
	return mutate.AppendLayers(image, base, top)
}

// baseFiles holds Mozilla's authorities as the Go project pins them. The build machine's may include private ones.
func baseFiles() map[string][]byte {
	var authorities []byte
	for root := range bundle.Roots() {
		// A file cannot say that an authority is trusted only in part.
		if root.Constraint == nil {
			authorities = append(authorities, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return map[string][]byte{
		"etc/ssl/certs/ca-certificates.crt": authorities,
		"etc/passwd":                        []byte("nonroot:x:65532:65532::/nonexistent:/sbin/nologin\n"),
		"etc/group":                         []byte("nonroot:x:65532:\n"),
	}
}

// layer gives the files, and the folders above them, to root.
func layer(files map[string][]byte, mode int64) (v1.Layer, error) {
	headers := map[string]*tar.Header{}
	for name, content := range files {
		headers[name] = &tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: mode, Size: int64(len(content))}
		for folder := path.Dir(name); folder != "."; folder = path.Dir(folder) {
			headers[folder] = &tar.Header{Typeflag: tar.TypeDir, Name: folder + "/", Mode: 0o755}
		}
	}
	var packed bytes.Buffer
	compressor := gzip.NewWriter(&packed)
	archive := tar.NewWriter(compressor)
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		headers[name].ModTime = time.Unix(0, 0)
		if err := archive.WriteHeader(headers[name]); err != nil {
			return nil, err
		}
		if _, err := archive.Write(files[name]); err != nil {
			return nil, err
		}
	}
	if err := errors.Join(archive.Close(), compressor.Close()); err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(packed.Bytes())), nil }
	return tarball.LayerFromOpener(open, tarball.WithMediaType(types.OCILayer))
}
