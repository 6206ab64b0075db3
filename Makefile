# Each target sets up what it needs in $(VENV). ARGS goes to the command: make test ARGS="-k sql".
PYTHON ?= python3
VENV ?= .venv
# Versions to hold, as in PINS="jax==0.10.2".
PINS ?=
# Whether the compiler's warnings are errors.
STRICT ?= OFF
BIN = $(VENV)/bin
NATIVE = $(wildcard native/*/*pp)
GPU_TOOLS = .cache/gpu-tools
GPU_TESTS = tests/grow/jax_backend tests/grow/criteria/test_rounding.py tests/predict \
	tests/forests/test_growth.py::test_both_back_ends_grow_one_forest \
	--ignore tests/grow/jax_backend/test_sharing.py
PLATFORM ?= gpu
# Only the modules that get imported are byte-compiled, and each of them once.
export PIP_COMPILE = 0
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test scikit-learn dask spark fuzz sanitize sanitize-threads lint installs benchmark accuracy gpu

demo: $(VENV)/demo.installed
	$(BIN)/python examples/flights.py $(ARGS)

test: STRICT = ON
test: $(VENV)/test.installed
	$(BIN)/python -m pytest -n 2 --dist worksteal $(ARGS)

# scikit-learn's installed tests of its trees and forests, with our estimators in place of its own.
scikit-learn: $(VENV)/test.installed
	$(BIN)/python -m pytest -p tests.swapped.plugin -rfx $(ARGS) \
		--pyargs sklearn.tree.tests sklearn.ensemble.tests.test_forest

# A forest on a local Dask cluster of two workers.
dask: $(VENV)/dask.installed
	$(BIN)/python -m pytest tests/forests/dask_cluster.py $(ARGS)

# The SQL tests on a local Spark. It needs Java 17 or later.
spark: $(VENV)/spark.installed
	TEST_SPARK=1 SPARK_LOCAL_IP=127.0.0.1 $(BIN)/python -m pytest tests/export/test_sql.py -k spark $(ARGS)

# The property test on further seeds, for a quarter of an hour or as in ARGS="--minutes 60".
fuzz: $(VENV)/test.installed
	$(BIN)/python -m tests.together.test_together $(ARGS)

# Four minutes of exactness and property tests under AddressSanitizer and UBSan. It needs GCC.
sanitize: $(VENV)/test.installed
	.ci/sanitize $(BIN) address,undefined

sanitize-threads: $(VENV)/test.installed
	.ci/sanitize $(BIN) thread

lint: $(VENV)/lint.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/clang-format --dry-run --Werror $(NATIVE)
	.ci/tidy $(BIN)

# Install from the folder, a git URL, an sdist and a wheel, and fit outside the checkout.
installs:
	.ci/installs $(PYTHON)

benchmark: $(VENV)/benchmark.installed
	$(BIN)/python -m benchmarks run $(ARGS)

# The held-out scores of docs/accuracy.md.
accuracy: $(VENV)/benchmark.installed
	for study in pruning categories forest_accuracy; do $(BIN)/python -m benchmarks.$$study || exit; done

# This one runs in $(PYTHON) itself, whose JAX must see the GPU; see docs/devices.md. It needs no
# network once $(GPU_TOOLS) is made. With WHEEL=path it needs no compiler either.
gpu: export XLA_PYTHON_CLIENT_PREALLOCATE = false
gpu: export PYTHONPATH = $(CURDIR):$(CURDIR)/$(GPU_TOOLS)
gpu: | $(GPU_TOOLS)
	$(PYTHON) -m pip install --quiet --no-index --no-deps --no-build-isolation --upgrade \
		--config-settings build-dir=.cache/gpu-build --target .cache/gpu-core $(or $(WHEEL),.)
	cp .cache/gpu-core/jaxtree/_native.* jaxtree/
	$(PYTHON) -m benchmarks devices $(ARGS)
	$(PYTHON) -m pytest --platform $(PLATFORM) --thorough -n 4 $(GPU_TESTS)

# What a machine that is set up for JAX may still lack.
$(GPU_TOOLS):
	$(PYTHON) -m pip install --quiet --target $@ \
		hypothesis jaxtyping nanobind pytest pytest-xdist scikit-build-core

# The build's folder is kept, so only the C++ files that have changed are compiled again.
$(VENV)/%.installed: pyproject.toml CMakeLists.txt $(NATIVE) | $(BIN)/ninja
	PATH="$(abspath $(BIN)):$$PATH" $(BIN)/python -m pip install --quiet --no-build-isolation \
		--config-settings build-dir=$(VENV)/build \
		--config-settings cmake.define.JAXTREE_STRICT=$(STRICT) --editable ".[$*]" $(PINS)
	touch $@

# Nothing is built in isolation, so a dependency that has no wheel needs setuptools here.
$(BIN)/ninja:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet cmake nanobind ninja scikit-build-core "setuptools>=70.1"
