VENV ?= .venv
BIN := $(VENV)/bin
UV := .venv-uv/bin/uv
INSTALL := $(UV) pip install --quiet --compile-bytecode --python $(BIN)/python
COMPILE := $(UV) pip compile --quiet --universal --python-version $(shell cat .python-version) --upgrade --no-header --no-annotate

export DAGSTER_DISABLE_TELEMETRY := 1
export HF_HUB_DISABLE_TELEMETRY := 1

.PHONY: gate ui demo test test-slow test-cluster test-live test-local lint mutants bench pins

gate ui: $(VENV)/.base
	$(BIN)/eval-pipeline $@ $(ARGS)

demo: $(VENV)/.demo
	$(BIN)/eval-pipeline demo

test: $(VENV)/.dev
	$(BIN)/pytest -n 2 $(ARGS)

test-slow test-cluster test-live: $(VENV)/.dev
	$(BIN)/pytest -m $(@:test-%=%) $(ARGS)

test-local: $(VENV)/.local
	$(BIN)/pytest -m local -rP $(ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

mutants: $(VENV)/.dev
	$(BIN)/python -m eval_pipeline_tests.mutants $(ARGS)

bench: $(VENV)/.dev .venv-peers/.peers
	$(BIN)/python -m benchmarks $(ARGS)

pins: $(UV)
	$(COMPILE) pyproject.toml --all-extras --group dev --group local --output-file constraints.txt
	$(COMPILE) pyproject.toml --extra runtime --group image --output-file infra/requirements.txt
	$(COMPILE) --group peers --output-file benchmarks/peers/constraints.txt

# Any Python can install uv, which then finds or fetches the one that .python-version names.
$(UV):
	python3 -m venv .venv-uv
	.venv-uv/bin/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt uv

$(VENV)/pyvenv.cfg: .python-version | $(UV)
	$(UV) venv --quiet --clear $(VENV)

$(VENV)/.base: pyproject.toml constraints.txt $(VENV)/pyvenv.cfg
	$(INSTALL) --constraints constraints.txt --editable .
	touch $@

$(VENV)/.demo: $(VENV)/.base
	$(INSTALL) --constraints constraints.txt --editable '.[demo]'
	touch $@

$(VENV)/.dev: $(VENV)/.base
	$(INSTALL) --constraints constraints.txt --editable '.[demo,runtime,infra,cluster]' --group dev
	touch $@

$(VENV)/.local: $(VENV)/.dev
	$(INSTALL) --constraints constraints.txt --group local
	touch $@

# Apart, because the peers' pins conflict with ours.
.venv-peers/.peers: benchmarks/peers/constraints.txt .python-version | $(UV)
	$(UV) venv --quiet --clear .venv-peers
	$(UV) pip install --quiet --compile-bytecode --python .venv-peers/bin/python --requirements $<
	touch $@
