# Needs Rust and Python 3. Everything else is installed into ~/.cache/rollcall, or $ROLLCALL_CACHE.
PYTHON ?= python3
# $(call with,GROUPS) puts the pinned tools, and those groups of programs, on the PATH of one command.
with = tools="$$($(PYTHON) tools/install.py $(1))" && PATH="$$tools:$$PATH"
STACK = $(call with,kubernetes kubectl deploy old-terraform argocd) python tools/stack.py
# What a release does on macOS and on arm64 needs no group of programs, and not all of them exist there.
RELEASE = $(call with,$(if $(filter package push,$(STEPS)),deploy release)) python tools/dist.py
TEST_RELEASE = $(call with,$(if $(filter-out cli functions,$(or $(ONLY),all)),kubernetes deploy release)) python tools/test_dist.py
MEASURED = rollcall rollcall-reconcile rollcall-sweep rollcall-webhook rollcall-capi-provider terraform-provider-rollcall
BUILT = $${CARGO_TARGET_DIR:-target}

.PHONY: build test test-planner test-infra test-deployed test-dist test-release dist package clusterctl-repository demo bench code-order lint generate

build:
	cargo build --locked --workspace --all-targets

# `make test ONLY=forward` runs the tests whose names hold that text.
# Many tests wait on a server or a timer, so more of them run at once than there are cores.
THREADS ?= 3
BROWSER_DRIVER = $(shell command -v chromedriver)
test: build
	$(STACK) cargo test --locked --workspace --all-targets --no-fail-fast -- --include-ignored --test-threads $(THREADS) \
		$(if $(ROLLCALL_UPSTREAM),,--skip upstream::) $(if $(BROWSER_DRIVER),,--skip page::browser::) $(ONLY)
	@$(if $(BROWSER_DRIVER),,echo "Skipped the tests in page::browser:: because there is no chromedriver on the PATH.")
	@$(if $(ROLLCALL_UPSTREAM),,echo "Skipped the tests in upstream::, because ROLLCALL_UPSTREAM is not set.")

# For work on the planner. It builds no program, and nothing that needs the AWS SDK.
test-planner:
	cargo test --locked --workspace --test core
	cargo test --locked --workspace --example simulate -- first_500_seeds

test-infra:
	$(call with,deploy aws-provider) sh tools/test_infra.sh

test-deployed: build
	$(call with,kubernetes deploy aws-provider) python tools/stack.py "$(BUILT)/debug/deployed"

# The release's own packaging and install test, on the programs of `make build`.
test-dist: build
	$(RELEASE) "$(BUILT)/dist-debug" take-debug package
	$(TEST_RELEASE) "$(BUILT)/dist-debug" $(ONLY)

# The same test, on what `make dist` made. `make test-release ONLY=cli` runs one file of it.
test-release:
	$(TEST_RELEASE) "$(BUILT)/dist" $(ONLY)

# Every package that this machine can build, in target/dist. The tag's workflow spreads the STEPS over its jobs.
STEPS = build package sign
dist:
	$(RELEASE) "$(BUILT)/dist" $(STEPS)

# The zips for infra/terraform, in target/lambda. ARCH is x86_64 or arm64.
# cargo-lambda tunes for Lambda's processors only under the profile `release`, so they are named here.
LAMBDA_CPU = $(if $(filter arm64,$(ARCH)),neoverse-n1,haswell)
package:
	$(call with) cargo lambda build --locked --profile shipped --output-format zip \
		$(if $(filter arm64,$(ARCH)),--arm64,--x86-64) --config 'build.rustflags=["-C", "target-cpu=$(LAMBDA_CPU)"]' \
		-p rollcall-reconcile -p rollcall-sweep -p rollcall-webhook

# The Cluster API provider for `clusterctl init --config target/clusterctl/clusterctl.yaml`.
clusterctl-repository:
	sh tools/clusterctl_repository.sh "$(BUILT)/clusterctl"

demo: build
	$(call with,kubernetes deploy old-terraform) python tools/stack.py "$(BUILT)/debug/demo"

# `make bench ONLY=memory` runs one of them.
# The harness shares the programs' profile: under another, every dependency would be built a second time.
bench:
	cargo build --locked --profile shipped --workspace $(addprefix --bin ,bench $(MEASURED))
	$(call with,kubernetes deploy baseline) python tools/stack.py "$(BUILT)/shipped/bench" $(ONLY)

# Makes the function's order of code anew, for when `make bench ONLY=memory` has crept up. Needs valgrind.
code-order: build
	cargo build --locked --profile shipped --config 'profile.shipped.package.rollcall-reconcile.strip=false' \
		--workspace --bin rollcall-reconcile
	$(call with,kubernetes deploy baseline) python tools/stack.py python tools/code_order.py \
		"$(BUILT)/debug/bench" "$(BUILT)/shipped/rollcall-reconcile" > "$(BUILT)/order.ld"
	mv "$(BUILT)/order.ld" functions/reconcile/order.ld

# cargo-deny's advisories need the network, so only the GitHub workflow checks them.
lint:
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- --deny warnings
	$(call with) sh -c 'cd tools && ruff check . && ruff format --check . && mypy .'
	$(call with,lint) sh -c 'actionlint && shellcheck .ci/run tools/*.sh'
	$(call with,lint) cargo deny --locked check --hide-inclusion-graph bans licenses sources

# `cargo run` would build the programs again, without the features that the tests turn on.
generate: build
	"$(BUILT)/debug/rollcall" schema > docs/rollcall.schema.json
	$(PYTHON) tools/chart_schema.py docs/rollcall.schema.json infra/helm/rollcall/values.schema.json > "$(BUILT)/values.schema.json"
	mv "$(BUILT)/values.schema.json" infra/helm/rollcall/values.schema.json
	"$(BUILT)/debug/rollcall" crds > infra/helm/rollcall/crds/rollcall.yaml
	"$(BUILT)/debug/rollcall-capi-provider" --components > "$(BUILT)/components.yaml"
	mv "$(BUILT)/components.yaml" infra/clusterctl/infrastructure-components.yaml
