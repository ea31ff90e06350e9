PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
COG := $(BIN)/python -m cogapp -P -I . -n utf-8
PYTEST := $(BIN)/pytest --numprocesses=auto --maxprocesses=4 --dist=loadfile
REFERENCES := docs/api.md docs/commands.md

.PHONY: demo test test-slow lint docs benchmark

demo: $(VENV)/.base
	$(BIN)/jaxnoise sweep --out runs/demo --overwrite

test: $(VENV)/.dev
	$(PYTEST) -m "not slow"

test-slow: $(VENV)/.dev
	$(PYTEST) -m slow

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(COG) --check --check-fail-msg="Run make docs." $(REFERENCES)

docs: $(VENV)/.dev
	$(COG) -r $(REFERENCES)
	$(BIN)/python -m sims.index

benchmark: $(VENV)/.dev
	$(BIN)/python -m benchmarks

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.base: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@
