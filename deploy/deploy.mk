# Releases, what is generated for installing, and the long tests of both. The Makefile includes this.

VERSION ?= $(shell git describe --tags --match 'v*' --always --dirty 2>/dev/null || echo devel)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
# Where `make image` pushes, such as registry.example.com/plimsoll. Empty only writes dist/image.
IMAGE ?=
ARCHITECTURES ?= amd64 arm64
# The git revision whose API must keep working. Empty means the latest release.
BASELINE ?=
# Decides the loads and the faults of `make long-faults`.
SEED ?= 1

.PHONY: dist image long-image compatibility manifests long-faults long-install

dist: ## Build release archives and their checksums in dist/
	deploy/release/dist.sh '$(VERSION)' dist $(PLATFORMS)

image: ## Build the container image in dist/image, and push it to IMAGE if that is set
	deploy/release/image.sh '$(VERSION)' dist/image '$(IMAGE)' $(ARCHITECTURES)

compatibility: bin/protodeps ## Check that the protos and the exported Go names break nothing released
	PATH="$(dir $(call tool,buf)):$(dir $(call tool,apidiff)):$$PATH" deploy/release/compatibility.sh '$(BASELINE)'

render = $(call tool,helm) template plimsoll deploy/chart --namespace plimsoll --set credentials.source=CertManager

# A step of `make generate`. Nothing that it writes is secret: the manifests only name the Secrets.
manifests:
	$(call tool,controller-gen) rbac:roleName=plimsoll-controller paths=./controller/... output:rbac:dir=deploy/chart/generated
	$(call tool,controller-gen) rbac:roleName=plimsoll-backend paths=./cloudprovider/clusterapi/... output:rbac:dir=deploy/chart/generated/clusterapi
	cp internal/kube/crds/*.yaml deploy/chart/generated
	$(render) --set credentials.source=Existing >deploy/manifests/plimsoll.yaml
	$(render) --show-only templates/credentials-cert-manager.yaml >deploy/manifests/cert-manager.yaml

long: long-faults long-install

long-faults: ## Survive 500 faults on real control planes
	go test -count=1 -timeout=0 -v ./test/faults -faults=500 -clusters=5 -parallel=5 -seed=$(SEED)

long-install: ## Scale a cluster with the binaries from an archive and from `go install`
	test/release/installed.sh

# Not a part of `make long`, since it needs root.
long-image: ## Scale a cluster from the image's unpacked files, as its user; needs root on Linux
	test/release/image.sh
