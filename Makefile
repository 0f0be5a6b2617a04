# Each target makes the virtual environment that it needs. Set PYTHON to choose the interpreter.

VENV ?= .venv
BIN := $(VENV)/bin
PYTHON ?= $(shell for name in python3 python3.14 python3.13 python3.12 python3.11; do \
	$$name -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && echo $$name && break; done)
JOBS ?= 2
export PIP_DISABLE_PIP_VERSION_CHECK := 1

.PHONY: demo test lint test-install suites fuzz benchmark picture dev intel clean

demo: $(VENV)/.demo
	@echo "examples/smooth/smooth.cl has two bugs. The demo succeeds if clscope reports errors."
	$(BIN)/clscope check --error-exitcode 3 -- $(BIN)/python examples/smooth/smooth.py; test $$? -eq 3

test: dev
	PATH="$(abspath $(BIN)):$$PATH" $(BIN)/pytest -n $(JOBS) $(PYTEST_FLAGS)

lint: dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Installs the last commit in new environments, from a wheel and from git, and checks the examples.
test-install: dev
	bash tests/installation.sh $(BIN)/python

# Other projects' test suites and ten applications, on our device: see docs/suites.md.
suites: dev
	$(BIN)/pip install --quiet mako
	$(BIN)/python -m suites $(SUITES)

# Random kernels, against a model and Intel's runtime: see docs/suites.md.
fuzz: dev intel
	$(BIN)/python -m fuzz --jobs $(JOBS) $(FUZZ)

# Speed and memory beside PoCL, Intel's runtime and Oclgrind: see docs/performance.md.
benchmark: dev
	$(BIN)/pip install --quiet pmcxcl==0.7.5
	$(BIN)/python -m benchmarks $(PARTS)

# The README's picture. It needs chromium.
picture: dev
	$(BIN)/python docs/picture.py

dev: $(VENV)/.dev

# Intel's CPU runtime, which some tests compare with. It takes 800 MB.
intel: $(BIN)/pip
	$(BIN)/pip install --quiet intel-opencl-rt intel-cmplr-lib-rt

clean:
	rm -rf $(VENV) .clscope_cache .import_linter_cache .mypy_cache .pytest_cache .ruff_cache

$(VENV)/.demo: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	@$(BIN)/python -m compileall -q src
	@touch $@

$(VENV)/.dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[dev]'
	@$(BIN)/python -m compileall -q src
	@touch $@ $(VENV)/.demo

$(BIN)/pip:
	@test -n "$(PYTHON)" || { echo "clscope needs Python 3.11 or later: make PYTHON=PATH"; exit 1; }
	$(PYTHON) -m venv $(VENV)
