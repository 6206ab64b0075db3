"""Settings for the whole run. 64-bit types stay off, as they are for most users."""

import gc
import os

import jax
import pytest
from hypothesis import HealthCheck, settings

from jaxtree._grow.cpu_backend import workers
from jaxtree._kernels.loops import Loop

# No deadline, because an example that compiles takes a thousand times longer than the next.
settings.register_profile(
    "quick",
    derandomize=True,
    max_examples=25,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.register_profile(
    "thorough", settings.get_profile("quick"), derandomize=False, max_examples=1000
)
settings.load_profile("quick")


def pytest_addoption(parser):
    parser.addoption(
        "--platform",
        choices=["cpu", "gpu"],
        default="cpu",
        help="the kind of device that the tests fit on unless they name one",
    )
    parser.addoption(
        "--thorough", action="store_true", help="grow every released tree on the JAX back end too"
    )


def pytest_configure(config):
    # Loops check their indices, and are compiled from the first fit on, so that no test's code
    # path depends on which tests ran before it. Numba reads these when it is imported.
    os.environ["NUMBA_BOUNDSCHECK"] = "1"
    os.environ["NUMBA_CACHE_DIR"] = str(config.rootpath / ".cache" / "numba")
    workers.INTERPRETED_CELLS = 0
    if config.getoption("platform") == "cpu":
        # Most of the JAX back end's tests is compiling, which this nearly halves.
        os.environ.setdefault("XLA_FLAGS", "--xla_backend_optimization_level=0")
    jax.config.update("jax_num_cpu_devices", 4)
    jax.config.update("jax_compilation_cache_dir", str(config.rootpath / ".cache" / "jax"))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    if config.getoption("platform") == "cpu":
        jax.config.update("jax_platforms", "cpu")
    elif jax.default_backend() != "gpu":
        raise pytest.UsageError('JAX finds no GPU. Install it with pip install ".[cuda12]".')


@pytest.fixture(scope="session", autouse=True)
def one_signature_in_each_cache_file():
    """A second one is compiled in vain, or shares a file that two processes could corrupt."""
    yield
    for loop in (thing for thing in gc.get_objects() if type(thing) is Loop):
        for compiled in loop._compiled.values():
            assert len(compiled.signatures) <= 1, loop.python.__name__
