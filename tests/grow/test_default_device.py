"""A GPU that nobody named: with stand-ins for one that is present, full and broken."""

from collections import OrderedDict
from types import SimpleNamespace

import jax
import numpy as np
import pytest
from scipy import sparse

from jaxtree import DecisionTreeClassifier
from jaxtree._grow import estimates, placement
from jaxtree._grow.criteria.constraints import CutRules
from jaxtree._grow.jax_backend import programs
from jaxtree._grow.jax_backend.backend import JaxBackend
from jaxtree._grow.shared.options import Options
from jaxtree._grow.shared.problem import Job, Root
from jaxtree._kernels import devices
from tests.grow.jax_backend.released import PLAIN
from tests.grow.test_process import run_python
from tests.released.cases import CASES, table
from tests.support.forms import assert_identical

X, y, _ = table(CASES[PLAIN].table)
ON_GPU, ON_CORE = "with the JAX back end", "with the native core"


@pytest.fixture
def gpu(monkeypatch):
    """A CPU device plays the GPU, and the core is taken to be so slow that any table repays it."""
    device = jax.devices("cpu")[0]
    monkeypatch.setattr(placement, "default_gpu", lambda: device)
    monkeypatch.setattr(estimates, "CORE_CELL_SECONDS", 1.0)
    return device


@pytest.fixture
def fit(capsys):
    """Checks the tree, and gives the place where it was finished."""

    def fitting(X=X, **parameters):
        model = DecisionTreeClassifier(max_depth=3, verbose=True, **parameters)
        tree = model.fit(X, y).tree_
        places = [line for line in capsys.readouterr().err.split("\n") if "Fitting on" in line]
        assert_identical(tree, model.set_params(device="cpu", verbose=False).fit(X, y).tree_)
        return places[-1]

    return fitting


@pytest.mark.parametrize(
    ("rows", "threads", "n_trees", "cold", "warm"),
    [
        (10**4, 1, None, False, False),
        (10**6, 2, None, False, True),
        (10**6, 16, None, False, False),
        (10**7, 2, None, False, True),
        (10**8, 2, None, True, True),
        (10**8, 16, None, False, True),
        (10**8, 128, None, False, False),
        (10**6, 2, 100, True, True),
    ],
)
def test_a_gpu_gets_the_jobs_that_repay_it(rows, threads, n_trees, cold, warm, monkeypatch):
    schema = SimpleNamespace(categorical=np.zeros(32, bool))
    data = SimpleNamespace(matrix=np.broadcast_to(np.float32(0), (rows, 32)), schema=schema)
    job = Job(data, Options(max_depth=12), CutRules(), [Root()], n_trees)
    monkeypatch.setattr(placement, "default_gpu", lambda: "gpu")
    monkeypatch.setattr(placement, "has_programs", lambda: True)
    for is_compiled, expected in ((False, cold), (True, warm)):
        monkeypatch.setattr(placement, "is_compiled", lambda *_, told=is_compiled: told)
        assert (placement._paying_gpu(job, "auto", threads) == "gpu") == expected


def test_only_the_same_kind_of_fit_counts_as_compiled(gpu, fit, monkeypatch):
    monkeypatch.setattr(programs, "_kept", OrderedDict())
    monkeypatch.setattr(placement, "COMPILING_SECONDS", np.inf)
    assert ON_CORE in fit()
    DecisionTreeClassifier(max_depth=1, backend="jax", device=gpu).fit(X, y)
    assert ON_GPU in fit() and ON_CORE in fit(criterion="entropy")


def test_sparse_input_and_what_needs_the_core_stay_on_the_cpu(gpu, fit):
    assert ON_GPU in fit()
    assert ON_CORE in fit(sparse.csr_array(X)) and ON_CORE in fit(backend="native")


def test_a_full_gpu_leaves_the_fit_to_the_cpu_unless_it_was_named(gpu, fit, monkeypatch):
    monkeypatch.setattr(type(gpu), "memory_stats", lambda _: {"bytes_limit": 1000})
    assert ON_CORE in fit()
    with pytest.raises(MemoryError):
        fit(device=gpu, backend="jax")


def fail(*_, **__):
    raise jax.errors.JaxRuntimeError("RESOURCE_EXHAUSTED: out of memory")


@pytest.mark.parametrize(
    "broken", [(placement, "default_gpu"), (programs.Programs, "run"), (JaxBackend, "partition")]
)
def test_a_gpu_that_fails_to_start_to_run_or_midway_leaves_the_fit_to_the_cpu(broken, gpu, fit):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(*broken, fail)
        assert ON_CORE in fit()
    assert ON_GPU in fit()


def test_a_failed_compilation_is_not_remembered(monkeypatch):
    monkeypatch.setattr(programs, "_kept", OrderedDict())
    own = programs.Programs(jax.devices()[0], watch=lambda _: None)
    planned = programs.call(jax.jit(abs), np.int32(-3))
    with monkeypatch.context() as patch, pytest.raises(RuntimeError, match="out of memory"):
        patch.setattr(programs, "_compile", fail)
        own.run(planned)
    assert own.run(planned) == 3


@pytest.mark.parametrize(("platform", "is_found"), [("gpu", True), ("tpu", False), ("cpu", False)])
def test_with_a_plugin_jaxs_default_device_is_looked_at(platform, is_found, monkeypatch):
    monkeypatch.setattr(devices, "_has_plugin", lambda: True)
    monkeypatch.setattr(devices, "default_device", lambda: SimpleNamespace(platform=platform))
    monkeypatch.setattr(jax, "config", SimpleNamespace(jax_platforms=None))
    assert (devices.default_gpu() is not None) == is_found


@pytest.mark.slow
def test_the_native_core_starts_no_jax_back_end():
    assert run_python("""
        import jax, jax.extend.backend, numpy as np, jaxtree
        from jaxtree._grow import estimates
        from jaxtree._kernels import devices
        started = []
        jax.extend.backend.register_backend_factory("watch", lambda: started.append(1))
        X = np.random.default_rng(0).normal(size=(9000, 3))
        def use(**parameters):
            for kind in (jaxtree.DecisionTreeClassifier, jaxtree.DecisionTreeRegressor):
                model = kind(max_depth=2, **parameters).fit(X, X[:, 0] > 0, 1 + X[:, 1] ** 2)
                model.predict(X)
        use(), use(splitter="lookahead"), use(pruning="cv")
        estimates.CORE_CELL_SECONDS = 1.0
        use(device="cpu"), use(backend="native")
        with jax.default_device("cpu"):
            use()
        if not devices._has_plugin():
            use()
        print(len(started))
        jax.devices()
        print(len(started))
    """) == ["0", "1"]
