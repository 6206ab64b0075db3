"""Settings for the whole run. 64-bit types stay off, as they are for most users."""

import os

import jax
import pytest
from hypothesis import HealthCheck, settings

# Most of the JAX back end's tests is compiling, which these cut to a third or so.
QUICK_COMPILING = [
    "--xla_backend_optimization_level=0",
    "--xla_llvm_disable_expensive_passes=true",
    "--xla_cpu_parallel_codegen_split_count=1",
]
if jax.__version_info__ < (0, 11):
    QUICK_COMPILING.append("--xla_cpu_use_fusion_emitters=false")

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
    if config.getoption("platform") == "cpu":
        os.environ.setdefault("XLA_FLAGS", " ".join(QUICK_COMPILING))
    jax.config.update("jax_num_cpu_devices", 4)
    jax.config.update("jax_compilation_cache_dir", str(config.rootpath / ".cache" / "jax"))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    if config.getoption("platform") == "cpu":
        jax.config.update("jax_platforms", "cpu")
    elif jax.default_backend() != "gpu":
        raise pytest.UsageError('JAX finds no GPU. Install it with pip install ".[cuda12]".')
