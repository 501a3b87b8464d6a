# Releases, what is generated for installing, and the long tests of both. The Makefile includes this.

VERSION ?= $(shell git describe --tags --match 'v*' --always --dirty 2>/dev/null || echo devel)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
# The git revision whose API must keep working. Empty means the latest release.
BASELINE ?=
# Decides the loads and the faults of `make long-faults`.
SEED ?= 1

.PHONY: dist compatibility manifests long-faults long-install

dist: ## Build release archives and their checksums in dist/
	deploy/release/dist.sh '$(VERSION)' dist $(PLATFORMS)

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
