PYTHON ?= python3
VENV ?= .venv
# The release that the tests are kept green on. The package itself takes any from 2.11.
TORCH ?= torch==2.13.0
BIN := $(VENV)/bin

.PHONY: report test lint test-triton

report: $(VENV)/light
	$(BIN)/python -m powerstudy analyze --out out/report

# The GPU tests need the GPU to themselves, so they run one at a time.
test: $(VENV)/full
	$(BIN)/python -m pytest -q -m gpu
	$(BIN)/python -m pytest -q -m "not gpu" -n auto --maxprocesses 8 --dist worksteal

lint: $(VENV)/full
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# What depends on the compiler, under another Triton: make test-triton TRITON='triton==3.6.*'
TRITON ?= triton
test-triton: $(VENV)/full
	rm -rf $(VENV)/other-triton
	$(BIN)/pip install -q --no-deps --target $(VENV)/other-triton '$(TRITON)'
	PYTHONPATH=$(abspath $(VENV))/other-triton $(BIN)/python -m pytest -q -m "not gpu" -n auto \
		tests/simulator tests/simulation tests/triton_kernels

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/light: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q -e .
	touch $@

$(VENV)/full: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q '$(TORCH)' -e '.[triton,dask,dev]'
	touch $@
