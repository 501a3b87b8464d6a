# `make help` lists the targets. docs/contributing.md says more.

SHELL := bash
.SHELLFLAGS := -euo pipefail -c
.DEFAULT_GOAL := build

# $(call tool,NAME) is the path of a pinned program, installed on first use.
tool = $(or $(shell go run ./test/which $(1)),$(error could not install $(1)))

# The other modules only pin programs, but for the example, which builds only in a workspace.
MODULES = $(filter-out tools/kubernetes tools/clusterapi tools/kueue examples/go-provider,$(patsubst %/,%,$(dir $(shell git ls-files '*go.mod'))))
# How long `make fuzz` runs each target.
FUZZTIME ?= 10s
# Further flags for `make demo`, such as --stay.
DEMOFLAGS ?=

.PHONY: help build demo test test-e2e test-browser test-python lint generate reference drift bench fuzz long long-planner long-scheduler long-clusterapi long-kueue long-versions long-oldest long-newest

help: ## List the targets
	@grep -hE '^[a-z-]+:.*## ' $(MAKEFILE_LIST) | sed -E 's/:.*## /\t/' | expand -t 18

# The tag leaves out gRPC's unused tracing pages. They are the last user of text/template, whose
# reflection makes the linker keep every method, and so the binary half as large again.
build: ## Build bin/plimsoll
	go build -tags grpcnotrace -o bin/plimsoll ./cmd/plimsoll

demo: build ## Scale a local control plane up and down; DEMOFLAGS=--stay keeps it up
	go build -o bin/demo ./test/demo
	bin/demo --plimsoll bin/plimsoll $(DEMOFLAGS)

# The planner's passes start no goroutine, and the race detector makes its seeded clusters several times slower.
test: ## Run the tests that need no outside program, with the race detector
	go test -race -vet=off -timeout=30m $$(go list ./... | grep -vE '/test/|/planner$$')
	go test -vet=off -timeout=30m ./server/internal/planner
	go -C tools/image test ./...

# The tests that run the binary depend on code that Go's test cache cannot see, hence -count=1.
test-e2e: ## Test the binaries on real control planes and mock clouds, which it installs
	go test -race -vet=off -count=1 -timeout=45m -p 3 ./test/...

test-browser: ## Test the status page; needs Chromium
	go test -race -vet=off -count=1 -timeout=30m -tags browser ./test/page

test-python: ## Test the example provider in Python; needs Python 3
	go test -race -vet=off -count=1 -timeout=30m -tags python -run '^TestPython' ./test/e2e

# The linter's cache names files by their paths, so one that two checkouts share reports on the wrong files, or on ones that are gone.
lint: export GOLANGCI_LINT_CACHE = $(CURDIR)/bin/lint-cache
lint: bin/protodeps ## Lint the protos and every Go module, tests included
	$(call tool,buf) lint
	$(call tool,buf) format --diff --exit-code proto
	for module in $(MODULES); do \
		(cd $$module && go vet -tags browser,python,kueue,newest ./... && $(call tool,golangci-lint) run --config $(CURDIR)/.golangci.yml) || exit; \
	done
	cd bin && rm -f examples.work && GOWORK=$$PWD/examples.work go work init .. ../examples/go-provider
	cd examples/go-provider && GOWORK=$(CURDIR)/bin/examples.work $(call tool,golangci-lint) run --config $(CURDIR)/.golangci.yml

generate: bin/protodeps ## Regenerate all that is generated
	$(call tool,buf) format --write proto
	PATH="$(dir $(call tool,protoc-gen-go)):$(dir $(call tool,protoc-gen-go-grpc)):$$PATH" $(call tool,buf) generate
	cd internal/provider/protocol && PATH="$(dir $(call tool,protoc-gen-go)):$$PATH" $(call tool,buf) generate
	$(call tool,controller-gen) object crd paths=./controller/api/... output:crd:dir=internal/kube/crds
	go run ./internal/dev/decimals internal/kube/crds/*.yaml
	$(MAKE) --no-print-directory manifests reference

reference: build bin/protodeps ## Regenerate docs/reference
	$(call tool,buf) build --output bin/api.binpb
	go run ./internal/dev/refdocs

drift: ## Fail if `make generate` or `go mod tidy` would change anything
	tools/unchanged-by.sh $(MAKE) --no-print-directory generate
	for module in $(MODULES); do go -C $$module mod tidy -diff || exit; done

bin/protodeps: tools/go.mod tools/protodeps/main.go
	go -C tools run ./protodeps $(CURDIR)/$@
	@touch $@

# Setting a planner up takes far longer than what is timed, so those benchmarks run a fixed number of times.
bench: ## Run the benchmarks
	go test -run '^$$' -bench 'Grow|Shrink' -benchtime=10x -timeout=0 ./server
	go test -run '^$$' -bench Scale -benchtime=5x -timeout=0 ./server
	go test -run '^$$' -bench . -skip '^Benchmark(Grow|Shrink|Scale$$)' -benchmem -timeout=0 ./...

fuzz: ## Run each fuzz target for FUZZTIME
	git grep -oE '^func Fuzz[A-Za-z0-9_]*' -- '*_test.go' | while IFS=': ' read -r file _ target; do \
		go -C "$$(dirname "$$file")" test -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 1s </dev/null || exit; \
	done

long: long-planner long-scheduler long-clusterapi long-kueue long-versions ## Run every long test

long-planner: ## Play the planner 1,000 rude clusters, 500 series of random changes, ten days and a fleet of 500 nodes
	go test -count=1 -timeout=0 ./server/internal/planner -clusters=1000 -series=500 -days=10 -fleets=20
	go test -count=1 -timeout=0 -v ./server/internal/planner -run TestASmallerGroupTakesNoSavingAway -fleet=500

long-scheduler: ## Compare 20,000 verdicts with kube-scheduler's
	go test -count=1 -timeout=0 -v ./test/scheduler -probes=20000

long-clusterapi: ## Test the clusterapi provider with Cluster API's own controllers
	go test -count=1 -timeout=0 -v ./test/e2e -run '^TestClusterAPI$$' -real-cluster-api

long-kueue: ## Have Kueue's own controller admit Jobs through ProvisioningRequests
	go run ./test/which kueue
	go test -count=1 -timeout=0 -v -tags kueue ./test/e2e -run '^TestKueue'

long-versions: long-oldest long-newest ## Run the end-to-end tests and the comparisons on the oldest and the newest Kubernetes

long-oldest long-newest: long-%:
	PLIMSOLL_KUBERNETES=$* go run ./test/which etcd kube-apiserver kube-controller-manager kube-scheduler kubectl
	PLIMSOLL_KUBERNETES=$* go test -count=1 -timeout=0 ./test/scheduler -probes=4000
	PLIMSOLL_KUBERNETES=$* go test -count=1 -timeout=0 -p 1 -tags $* ./test/hpa ./test/e2e ./test/deploy

include deploy/deploy.mk
