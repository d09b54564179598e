PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint test-clients test-llama test-n8n test-openapi fuzz check-install reference

demo: .venv/.base
	$(BIN)/cerne demo

test: .venv/.dev
	$(BIN)/pytest -q -n 2

test-clients: .venv/.dev
	$(BIN)/python -m tests.clients.run $(CLIENTS)

test-llama: .venv/.dev
	$(BIN)/python -m tests.llama.run

test-n8n: .venv/.dev
	$(BIN)/python -m n8n.run

test-openapi: .venv/.dev
	$(BIN)/python -m tests.api.fuzz

fuzz: .cache/fuzz/.ready
	nice .cache/fuzz/bin/python -m fuzz $(FUZZ)

check-install: .venv/.dev
	$(BIN)/python -m scripts.check_install $(INSTALL)

reference: .venv/.dev
	$(BIN)/python -m scripts.reference

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.base: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install -q -c constraints.txt -e '.[documents]'
	touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install -q -c constraints.txt -e '.[dev]'
	touch $@ .venv/.base

.cache/fuzz/.ready: pyproject.toml constraints.txt
	$(PYTHON) -m venv .cache/fuzz
	.cache/fuzz/bin/pip install -q -c constraints.txt -e . 'atheris>=3'
	touch $@
