PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
UV := $(BIN)/uv
INSTALL := $(UV) pip install --quiet --compile-bytecode --python $(BIN)/python
COMPILE := $(UV) pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate pyproject.toml

export DAGSTER_DISABLE_TELEMETRY := 1

.PHONY: gate ui demo test test-slow test-cluster test-live lint bench pins

gate: $(VENV)/.base
	$(BIN)/eval-pipeline gate $(ARGS)

ui: $(VENV)/.base
	$(BIN)/eval-pipeline ui $(ARGS)

test: $(VENV)/.dev
	$(BIN)/pytest -n 2 $(ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

pins: $(UV)
	$(COMPILE) --all-extras --group dev --output-file constraints.txt

$(UV):
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet uv==0.14.0

$(VENV)/.base: pyproject.toml constraints.txt | $(UV)
	$(INSTALL) --constraints constraints.txt --editable .
	touch $@

$(VENV)/.dev: $(VENV)/.base
	$(INSTALL) --constraints constraints.txt --editable '.[demo,runtime,infra,cluster]' --group dev
	touch $@
