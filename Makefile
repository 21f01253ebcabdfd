PREFIX ?= $(HOME)/.local
CARGO ?= cargo
TARGET := $(abspath $(or $(CARGO_TARGET_DIR),target))
DEBUG := $(TARGET)/debug
RELEASE := $(TARGET)/release
LOOPBACK_ONLY := tests/agent-clis/loopback-only.sh

.PHONY: demo build release test test-rust test-board test-agents test-containers test-install lint chaos bench \
	bench-peers install dist tools

demo: build ## Watch a run go from a request to review, with no account
	$(DEBUG)/afctl demo

build:
	$(CARGO) build --locked --workspace --bins

release:
	$(CARGO) build --locked --workspace --bins --release

tools:
	.ci/tools

web/node_modules: web/package-lock.json
	cd web && npm ci --no-audit --no-fund && touch node_modules

test: test-rust test-board ## Every test that needs no agent CLI

test-rust: tools build
	$(CARGO) test --locked --workspace

test-board: tools build web/node_modules
	cd web && AF_BIN_DIR=$(DEBUG) npm test

test-agents: tools build ## The real agent CLIs against a scripted model, with no network
	tests/agent-clis/install.sh
	$(CARGO) test --locked --workspace --no-run
	$(LOOPBACK_ONLY) $(CARGO) test --offline --workspace --test adapters --test agents -- --ignored

test-containers: build ## `sandbox: container` with rootless podman
	.ci/containers

test-install: ## Each way of installing, proved by the demo
	.ci/installs

lint: web/node_modules
	$(CARGO) fmt --all --check
	$(CARGO) clippy --locked --workspace --all-targets -- -D warnings
	cd web && npm run typecheck && npm run lint

chaos: release ## The long form of the fault tests
	AF_BIN_DIR=$(RELEASE) AF_CHAOS=long $(CARGO) test --locked --workspace --test faults -- --nocapture --test-threads 1

bench: release web/node_modules ## Timings, each beside its baseline
	$(RELEASE)/af-bench $(ONLY)
	$(if $(ONLY),,cd web && AF_BIN_DIR=$(RELEASE) npm run bench)

bench-peers: release ## The same, with DBOS and LangGraph
	$(RELEASE)/af-bench --peers $(ONLY)

install: release ## Into PREFIX
	packaging/install.sh $(RELEASE) $(PREFIX)

dist: release ## A tarball and a .deb, in dist/
	packaging/dist.sh $(RELEASE) dist
