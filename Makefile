# Each target sets up what it needs in $(VENV). ARGS goes to the command: make test ARGS="-k sql".
PYTHON ?= python3
VENV ?= .venv
CUDA ?= cuda12
# Versions to hold, as in PINS="jax==0.10.2".
PINS ?=
BIN = $(VENV)/bin

.PHONY: demo test scikit-learn fuzz lint benchmark gpu

demo: $(VENV)/demo.installed
	$(BIN)/python examples/flights.py $(ARGS)

test: $(VENV)/test.installed
	$(BIN)/python -m pytest -n 2 $(ARGS)

# scikit-learn's installed tests of its trees, with our estimators in place of its own.
scikit-learn: $(VENV)/test.installed
	$(BIN)/python -m pytest -p tests.swapped.plugin --pyargs sklearn.tree.tests -rfx $(ARGS)

# The property test on further seeds, for a quarter of an hour or as in ARGS="--minutes 60".
fuzz: export NUMBA_BOUNDSCHECK = 1
fuzz: export NUMBA_CACHE_DIR = $(CURDIR)/.cache/numba
fuzz: $(VENV)/test.installed
	$(BIN)/python -m tests.together.test_together $(ARGS)

lint: $(VENV)/lint.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

benchmark: $(VENV)/benchmark.installed
	$(BIN)/python -m benchmarks run $(ARGS)

# An environment of its own, since XGBoost's CUDA and CPU wheels cannot share one.
gpu: export XLA_PYTHON_CLIENT_PREALLOCATE = false
gpu:
	$(MAKE) test VENV=$(VENV)-gpu PINS="'jax[$(CUDA)]' xgboost" ARGS="--platform gpu -m 'not slow'"
	$(VENV)-gpu/bin/python -m benchmarks devices $(ARGS)

$(VENV)/%.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]" $(PINS)
	touch $@

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)
