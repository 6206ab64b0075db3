# Each target sets up what it needs in $(VENV). ARGS goes to the command: make test ARGS="-k sql".
PYTHON ?= python3
VENV ?= .venv
# Versions to hold, as in PINS="jax==0.10.2".
PINS ?=
BIN = $(VENV)/bin
GPU_TOOLS = .cache/gpu-tools
GPU_TESTS = tests/grow/jax_backend tests/grow/criteria/test_rounding.py tests/predict \
	--ignore tests/grow/jax_backend/test_sharing.py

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

# This one runs in $(PYTHON) itself, whose JAX must see the GPU; see docs/devices.md. It needs no
# network once $(GPU_TOOLS) is made.
gpu: export XLA_PYTHON_CLIENT_PREALLOCATE = false
gpu: export PYTHONPATH = $(CURDIR):$(CURDIR)/$(GPU_TOOLS)
gpu: | $(GPU_TOOLS)
	$(PYTHON) -m pytest --platform gpu --thorough -n 4 $(GPU_TESTS)
	$(PYTHON) -m benchmarks devices $(ARGS)

# What a machine that is set up for JAX may still lack.
$(GPU_TOOLS):
	$(PYTHON) -m pip install --quiet --target $@ hypothesis jaxtyping pytest pytest-xdist

$(VENV)/%.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]" $(PINS)
	touch $@

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)
