FOREWARM_TOOLS ?= $(CURDIR)/.tools
export FOREWARM_TOOLS

CONTROL_PLANE := etcd kube-apiserver kube-controller-manager kube-scheduler kubectl
TOOLS ?= $(CONTROL_PLANE) prometheus promtool alertmanager helm kustomize chromium
INSTALL := go run ./internal/tools/install

PACKAGES ?= ./...
# Most packages start a control plane of their own, and more than two at once starve a small machine.
PARALLEL ?= 2

.PHONY: help build demo tools test lint

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "  %-10s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

build: ## Build the commands into bin/
	go build -o bin/ ./cmd/...

demo: ## Run Forewarm on a throw-away control plane, until Ctrl-C or for DEMO_FOR (such as 1m)
	@$(INSTALL) $(CONTROL_PLANE)
	@echo "Building the demo. The first build takes a few minutes."
	@go build -o bin/test/demo ./internal/demo
	@exec bin/test/demo $(if $(DEMO_FOR),-for=$(DEMO_FOR))

tools: ## Install the programs that the tests need into .tools/
	@$(INSTALL) $(TOOLS)

test: tools ## Run the tests with the race detector, against a real control plane
	go test -race -count=1 -p $(PARALLEL) -timeout 30m $(PACKAGES)

lint: ## Run gofmt, go vet and golangci-lint
	@$(INSTALL) golangci-lint
	@unformatted=$$(gofmt -l $$(go list -f '{{.Dir}}' $(PACKAGES))) && test -z "$$unformatted" || { echo "run gofmt -w on: $$unformatted"; exit 1; }
	go vet $(PACKAGES)
	"$(FOREWARM_TOOLS)/bin/golangci-lint" run $(PACKAGES)
