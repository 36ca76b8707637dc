# Needs Rust and Python 3. Everything else is installed into ~/.cache/rollcall, or $ROLLCALL_CACHE.
PYTHON ?= python3
# $(call with,GROUPS) puts the pinned tools, and those groups of programs, on the PATH of one command.
with = tools="$$($(PYTHON) tools/install.py $(1))" && PATH="$$tools:$$PATH"
STACK = $(call with,kubernetes) python tools/stack.py

.PHONY: build test demo bench lint schema

build:
	cargo build --locked --workspace --all-targets

# `make test ONLY=forward` runs the tests whose names hold that text.
test: build
	$(STACK) cargo test --locked --workspace --all-targets --no-fail-fast -- --include-ignored $(ONLY)

demo: build
	$(STACK) "$${CARGO_TARGET_DIR:-target}/debug/demo"

# `make bench ONLY=memory` runs one of them.
bench:
	cargo build --locked --release --workspace
	$(STACK) "$${CARGO_TARGET_DIR:-target}/release/bench" $(ONLY)

lint:
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- --deny warnings
	$(call with) sh -c 'cd tools && ruff check . && ruff format --check . && mypy .'

schema:
	cargo run --quiet --bin rollcall -- schema > docs/rollcall.schema.json
