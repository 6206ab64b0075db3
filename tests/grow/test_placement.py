"""Which devices and which back end a fit gets."""

import multiprocessing
from typing import NamedTuple

import jax
import numpy as np
import pytest

from jaxtree import DecisionTreeClassifier
from jaxtree._grow import placement
from jaxtree._grow.placement import jax_devices
from jaxtree._kernels.devices import resolve_devices

TABLE = np.zeros((2, 1))


class Absent(NamedTuple):
    """Stands for a device of a kind that the machine need not have."""

    platform: str


GPU, TPU, METAL = Absent("gpu"), Absent("tpu"), Absent("METAL")


@pytest.fixture
def default(monkeypatch):
    """Makes a device JAX's default."""

    def make_default(absent):
        def resolve(device, matrix):
            if device is None or isinstance(device, Absent):
                return [device or absent]
            return resolve_devices(device, matrix)

        monkeypatch.setattr(placement, "resolve_devices", resolve)

    return make_default


def chosen(matrix, backend="auto", device=None, criterion="gini"):
    return jax_devices(matrix, criterion, backend, device)


def test_one_cpu_takes_native_unless_jax_is_asked_for_and_several_take_jax():
    cpus = jax.devices("cpu")
    assert chosen(TABLE, device="cpu") is None and chosen(TABLE, device=cpus[1:2]) is None
    assert chosen(TABLE, "jax") == cpus[:1] and chosen(TABLE, "jax", cpus[1]) == [cpus[1]]
    assert chosen(TABLE, device=cpus[:2]) == cpus[:2]


def test_a_gpu_that_is_named_is_always_used(default, monkeypatch):
    default(GPU)
    assert chosen(TABLE, device=GPU) == [GPU]
    assert chosen(jax.numpy.zeros((2, 1))) == [GPU]
    monkeypatch.setattr(placement, "named_default", lambda: GPU)
    assert chosen(TABLE) == [GPU]


def test_the_callers_default_device_counts_as_named():
    with jax.default_device(jax.devices("cpu")[2]):
        assert chosen(TABLE, "jax") == [jax.devices("cpu")[2]]


@pytest.mark.parametrize("unable", [TPU, METAL])
def test_a_device_without_float64_is_passed_over_and_refused_by_name(unable, default):
    default(unable)
    resident = jax.numpy.asarray(TABLE)
    assert chosen(resident) is None and chosen(resident, "jax") == jax.devices("cpu")[:1]
    with pytest.raises(ValueError, match=f"64-bit floats .* {unable.platform} devices lack"):
        chosen(TABLE, device=unable)


@pytest.mark.parametrize("asked", [{"backend": "native"}, {"criterion": "absolute_error"}])
def test_what_needs_the_core_stays_on_the_cpu_and_refuses_other_devices(asked, default):
    default(GPU)
    assert chosen(TABLE, **asked) is None
    for device in (GPU, jax.devices("cpu")[:2]):
        with pytest.raises(ValueError, match=r"runs on one CPU.* Pass device='cpu'"):
            chosen(TABLE, device=device, **asked)


def test_the_jax_back_end_refuses_absolute_error():
    with pytest.raises(ValueError, match="'absolute_error' needs the native core"):
        chosen(TABLE, "jax", criterion="absolute_error")


@pytest.mark.slow
def test_verbose_says_where_the_fit_runs_and_shows_the_compiling_once(capsys):
    # No other test has this many columns, so none has compiled its programs.
    X, y = np.eye(4, 23), [0, 1, 1, 0]
    DecisionTreeClassifier(verbose=True, n_jobs=1).fit(X, y)
    assert "Fitting on the CPU, with the native core on 1 thread." in capsys.readouterr().err
    for is_first in (True, False):
        DecisionTreeClassifier(verbose=True, backend="jax").fit(X, y)
        shown = capsys.readouterr().err
        assert f"Fitting on {jax.devices('cpu')[0]} (cpu), with the JAX back end." in shown
        assert ("Compiling" in shown) == is_first


def fit_with_jax(_):
    try:
        DecisionTreeClassifier(backend="jax").fit(np.eye(2), [0, 1])
    except RuntimeError as error:
        return str(error)


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="no fork here")
def test_in_a_forked_child_the_jax_back_end_is_a_prompt_error():
    resolve_devices(None, None)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert "spawn" in pool.apply_async(fit_with_jax, [None]).get(timeout=60)
