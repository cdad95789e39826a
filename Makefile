VERSION ?= $(shell sed -n 's/^appVersion: //p' charts/shturval-update/Chart.yaml)
override VERSION := $(VERSION:v%=%)
GOLANGCI_LINT_VERSION := 2.12.2
GOLANGCI_LINT ?= go run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(GOLANGCI_LINT_VERSION)
CONTROLLER_GEN := go tool -modfile=tools/go.mod controller-gen
# It ends with the output of the tests that have failed. make verify runs vet.
GOTESTSUM := go tool -modfile=tools/go.mod gotestsum --hide-summary=skipped --format-hide-empty-pkg
LDFLAGS := -s -w -X github.com/shturval-updater/shturval-updater/internal/base/buildinfo.Version=$(VERSION)
TRIMPATH ?= -trimpath
RELEASE_BUILD := go build $(TRIMPATH) -ldflags '$(LDFLAGS)'
IMAGE_ARCHS ?= amd64 arm64
STM_PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64 windows/arm64
CRDS := charts/shturval-update/crds

# The updater's image has no C library, and one setting for all targets lets them share a build cache.
export CGO_ENABLED := 0
# The linter's cache names files by their full path, so it misreads //nolint in findings that another checkout left there.
export GOLANGCI_LINT_CACHE := $(CURDIR)/bin/lint-cache

.PHONY: help build image dist demo sandbox test-fast test test-race test-cluster-api test-zot test-faults test-ui e2e e2e-full bench bench-drain bench-dashboard bench-scale verify generate binaries lab

help: ## List the targets
	@sed -n 's/^\([a-z0-9-]*\):.*## /\1\t/p' Makefile | expand -t 18

build: ## Write bin/stm and bin/updater
	go build -ldflags '$(LDFLAGS)' -o bin/ ./cmd/stm ./cmd/updater

image: ## Write the updater's image for amd64 and arm64 to dist/image, as an OCI layout
	for arch in $(IMAGE_ARCHS); do \
		GOOS=linux GOARCH=$$arch $(RELEASE_BUILD) -o bin/linux-$$arch/updater ./cmd/updater || exit; \
	done
	rm -rf dist/image
	go run ./hack/image --out dist/image --tag $(VERSION) $(foreach arch,$(IMAGE_ARCHS),linux/$(arch)=bin/linux-$(arch)/updater)

dist: image ## Write stm for Linux, macOS and Windows, the packaged chart, the image and SHA256SUMS to dist
	rm -f dist/stm-* dist/*.tgz dist/SHA256SUMS
	for platform in $(STM_PLATFORMS); do \
		export GOOS=$${platform%/*} GOARCH=$${platform#*/}; \
		$(RELEASE_BUILD) -o dist/stm-$(VERSION)-$$GOOS-$$GOARCH$$(go env GOEXE) ./cmd/stm || exit; \
	done
	go run ./hack/dist --out dist --version $(VERSION) $$(cd dist && echo stm-* image/index.json)

demo: ## Update a sandbox cluster from 2.14.0 to 2.15.0, in view
	@go build -o bin/test/ ./test/cmd/demo && exec bin/test/demo

sandbox: ## Leave a sandbox cluster on 2.14.0 running until Ctrl-C
	@go build -o bin/test/ ./test/cmd/sandbox && exec bin/test/sandbox

# Tests make much garbage, and are short.
test-fast test test-race test-cluster-api test-ui: export GOGC := 400

# Most tests wait for a server, so more run at once than there are processors.
test-fast: binaries ## Run the tests that need no more than an API server
	$(GOTESTSUM) --jsonfile bin/test-fast.json -- -vet=off -short -timeout 15m -p 4 -parallel 4 ./... $(TESTFLAGS)

# skipped gives the packages (1) or the names (2) of the tests that test-fast has left out. The scenarios take longest, and begin first.
skipped = $(sort $(shell sed -n 's/.*"Action":"skip","Package":"\([^"]*\)","Test":"\([^"/]*\).*/\$1/p' bin/test-fast.json))
test: test-fast ## Run all tests that need no root
	@test -n "$(call skipped,2)" || { echo "bin/test-fast.json names no skipped test" >&2; exit 1; }
	$(GOTESTSUM) --jsonfile bin/test.json -- -vet=off -timeout 30m -p 2 -parallel 6 \
		-run "^($$(echo $(call skipped,2) | tr ' ' '|'))$$" ./test/scenario $(call skipped,1) $(TESTFLAGS)

# The detector does not reach a binary that a test starts, so of the scenarios only the one whose controllers run in the test counts.
# It is kept out of the inner loops of compression and key derivation, which it would slow tenfold.
RACE := -race -gcflags='github.com/klauspost/compress/...=-race=false' -gcflags='golang.org/x/crypto/scrypt=-race=false'
test-race: binaries ## Run the fast tests and the controllers under the race detector (needs a C compiler)
	CGO_ENABLED=1 $(GOTESTSUM) -- $(RACE) -vet=off -short -timeout 30m -p 4 -parallel 4 ./... $(TESTFLAGS)
	CGO_ENABLED=1 $(GOTESTSUM) -- $(RACE) -vet=off -timeout 30m -run ScheduledUpdate ./test/scenario $(TESTFLAGS)

# Cluster API's webhook listens on every interface, so the tests get a network of their own, where nothing can be fetched.
test-cluster-api: binaries ## Run the tests against Cluster API's controller; flags go in TESTFLAGS='...'
	go mod download
	go run ./test/cmd/fetch -cluster-api
	unshare --net $$([ "$$(id -u)" = 0 ] || echo --map-root-user) sh -c 'ip link set lo up && exec "$$@"' sh \
		go test -tags clusterapi -count=1 -timeout 30m -parallel 5 -run ClusterAPI ./test/scenario $(TESTFLAGS)

test-zot: binaries ## Run the tests of load, download, verify and prune against zot
	TEST_REGISTRY=zot $(GOTESTSUM) -- -vet=off -timeout 30m ./bundle ./channel ./internal/stm/mirror ./cmd/stm $(TESTFLAGS)

test-faults: ## Hit every write of an update, a drain, a cycle and a repair with each kind of fault (see docs/testing.md)
	$(MAKE) test-cluster-api TESTFLAGS='-v -timeout 4h -run Faults $(TESTFLAGS) -all-faults'

test-ui: binaries ## Drive the dashboard in headless Chromium; flags go in TESTFLAGS='...'
	go test -tags ui -count=1 -timeout 20m -run Dashboard ./test/scenario $(TESTFLAGS)

e2e: lab ## Adopt and update real kubeadm clusters in the lab (needs root; see docs/testing.md)
	go test -tags e2e -count=1 -timeout 60m -v -skip '^TestFull' ./test/e2e

e2e-full: binaries ## Update the lab over three minors, and under faults (needs root and haproxy)
	go run -tags e2e ./test/lab/prepare -full
	go test -tags e2e -count=1 -timeout 150m -v -run '^TestFull' ./test/e2e

bench: ## Time stm beside oras, crane and skopeo; flags go in BENCH='...' (see docs/figures.md)
	@go build -o bin/test/ ./test/bench && exec bin/test/bench $(BENCH)

bench-drain: lab ## Compare stm node drain with kubectl drain in the lab (needs root; see docs/figures.md)
	go test -tags e2e -run '^$$' -bench Drain -benchtime 1x -timeout 20m -v ./test/e2e

bench-dashboard: binaries ## Time the dashboard with 50 clusters and 5,000 nodes (see docs/figures.md)
	go test -tags ui -run '^$$' -bench Dashboard -benchtime 1x -timeout 20m -v ./test/scenario

bench-scale: binaries ## Update 500 and 5,000 simulated nodes; flags go in BENCH='...' (see docs/figures.md)
	go test -run '^$$' -bench Scale -benchtime 1x -timeout 3h -v ./test/scale $(BENCH)

.PHONY: test-binaries
test-binaries: ## Hold the host code against the lab's Kubernetes binaries, or with TRIED=walk against each minor (needs root)
	KUBERNETES_TRIED=$(or $(TRIED),lab) go test -tags e2e -count=1 -timeout 90m -skip Sandbox ./internal/host/containerd ./internal/host ./internal/checks/hostcheck ./internal/release/kubebinary ./internal/kube/removedsetting

verify: build ## Check types, lint, and fail on stale generated files
	go build ./...
	go vet -tags e2e,clusterapi,ui ./...
	$(GOLANGCI_LINT) run ./...
	go mod tidy -diff
	go -C tools/cluster-api mod tidy -diff
	go -C tools/etcd mod tidy -diff
	$(CONTROLLER_GEN) object paths=./api/... output:stdout | diff -u api/v1/zz_generated.deepcopy.go -
	rm -rf bin/crds && $(CONTROLLER_GEN) crd paths=./api/... output:crd:dir=bin/crds && diff -ru $(CRDS) bin/crds
	diff -u docs/troubleshooting.md internal/stm/dashboard/troubleshooting.md
	go run ./hack/reference api $(sort $(wildcard $(CRDS)/*.yaml)) | diff -u docs/api.md -
	go run ./hack/reference cli bin/stm bin/updater | diff -u docs/cli.md -

generate: ## Write the CRDs, the deep copy functions, the API and command references and the dashboard's copy of a page
	cp docs/troubleshooting.md internal/stm/dashboard/
	$(CONTROLLER_GEN) object crd paths=./api/... output:crd:dir=$(CRDS)
	go run ./hack/reference api $(sort $(wildcard $(CRDS)/*.yaml)) >docs/api.md
	$(MAKE) build
	go run ./hack/reference cli bin/stm bin/updater >docs/cli.md

binaries:
	go run ./test/cmd/fetch

lab: binaries
	go run -tags e2e ./test/lab/prepare
