PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip

# Many tests start Python anew, which without bytecode compiles the whole library each time.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo notebooks test quick-tests test-full lint fuzz sanitize conformance benchmark

demo: .venv/installed
	$(BIN)/autodiff demo

# JupyterLab hides the stored pictures of a notebook that it does not trust. It serves the whole
# checkout, because the lessons link to the source.
notebooks: .venv/installed-notebook
	$(BIN)/jupyter trust notebooks/[0-9][0-9]_*.ipynb
	$(BIN)/jupyter lab --notebook-dir=. notebooks/01_graphs.ipynb $(LAB_OPTIONS)

test: lint quick-tests

quick-tests: .venv/installed-dev
	$(BIN)/pytest -q -rs -n 2

test-full: lint
	$(BIN)/pytest -q -rs -n 2 -m ""

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict -p autodiff
	$(BIN)/lint-imports

# TensorFlow is large, so it gets an environment of its own.
conformance: .venv-tensorflow/installed
	TF_USE_LEGACY_KERAS=1 .venv-tensorflow/bin/pytest -q tests/conformance

.venv-tensorflow/installed: pyproject.toml
	$(PYTHON) -m venv .venv-tensorflow
	.venv-tensorflow/bin/python -m pip install --quiet --editable ".[tensorboard]" \
		pytest pytest-xdist tensorflow-cpu tf_keras tf-slim
	touch $@

fuzz: .venv/installed-dev
	$(PIP) install --quiet --editable ".[fuzz]"
	$(BIN)/python -m tests.fuzz -max_total_time=120

sanitize: .venv/installed-dev
	$(BIN)/python -m tests.compiler.test_sanitizers

benchmark: .venv/installed
	$(BIN)/python -m benchmarks.race

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(PIP) install --quiet --editable .
	touch $@

.venv/installed-notebook: pyproject.toml | $(BIN)/python
	$(PIP) install --quiet --editable ".[notebook]"
	touch $@ .venv/installed

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(PIP) install --quiet --no-compile --editable ".[dev,notebook,tensorboard]"
	touch $@ .venv/installed
