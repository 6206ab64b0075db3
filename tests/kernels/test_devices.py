"""What `device` and `n_jobs` resolve to."""

import os
from types import SimpleNamespace

import jax
import joblib
import numpy as np
import pytest
from jax.sharding import NamedSharding, PartitionSpec

from jaxtree._kernels.devices import resolve_devices, thread_count

TABLE = np.zeros((4, 2), np.float32)


def test_no_device_means_where_the_table_lives_or_else_the_default():
    cpus = jax.devices("cpu")
    sharding = NamedSharding(jax.make_mesh((4,), ("rows",), devices=cpus), PartitionSpec("rows"))
    assert resolve_devices(None, TABLE) == jax.devices()[:1]
    assert resolve_devices(None, jax.device_put(TABLE, cpus[2])) == [cpus[2]]
    assert resolve_devices(None, jax.device_put(TABLE, sharding)) == cpus
    with jax.default_device(cpus[1]):
        assert resolve_devices(None, TABLE) == [cpus[1]]


def test_a_platform_means_its_first_device_unless_the_table_is_on_another():
    cpus = jax.devices("cpu")
    assert resolve_devices("cpu", TABLE) == cpus[:1]
    assert resolve_devices("cpu", jax.device_put(TABLE, cpus[3])) == [cpus[3]]


def test_devices_are_taken_as_given():
    cpus = jax.devices("cpu")
    assert resolve_devices(cpus[1], TABLE) == [cpus[1]]
    assert resolve_devices((cpus[2], cpus[0]), TABLE) == [cpus[2], cpus[0]]


def test_an_absent_platform_is_an_error():
    with pytest.raises(ValueError, match="device='tpu' is not available"):
        resolve_devices("tpu", TABLE)


@pytest.mark.parametrize("device", [0, [], ["cpu"]])
def test_other_values_are_refused(device):
    with pytest.raises(ValueError, match="device must be"):
        resolve_devices(device, TABLE)


def test_a_device_listed_twice_is_refused():
    with pytest.raises(ValueError, match="different devices"):
        resolve_devices(jax.devices()[:1] * 2, TABLE)


@pytest.mark.parametrize(("n_jobs", "threads"), [(None, 8), (3, 3), (-1, 8), (-2, 7), (-20, 1)])
def test_n_jobs_counts_as_in_joblib(n_jobs, threads, monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr(joblib, "cpu_count", lambda: 8)
    assert thread_count(n_jobs) == threads


def test_no_threads_are_refused():
    with pytest.raises(ValueError, match="n_jobs=0"):
        thread_count(0)


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="no CPU affinity on this system")
def test_threads_follow_the_cpu_affinity():
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(cores)])
    try:
        assert thread_count(None) == 1
    finally:
        os.sched_setaffinity(0, cores)


@pytest.mark.slow
def test_threads_follow_joblibs_limit_in_its_workers():
    with joblib.parallel_config("loky", inner_max_num_threads=1):
        assert joblib.Parallel(n_jobs=2)([joblib.delayed(thread_count)(None)]) == [1]


def test_a_mesh_of_the_caller_is_no_default_device():
    with jax.set_mesh(jax.make_mesh((2,), ("axis",), devices=jax.devices("cpu")[2:])):
        assert resolve_devices(None, TABLE) == jax.devices()[:1]


@pytest.mark.parametrize(
    ("asked", "allowed", "advice"),
    [
        ("cpu", "cuda", "JAX_PLATFORMS allows"),
        ("cpu", None, "Set JAX_PLATFORMS=cpu"),
        ("cpu", "cuda,cpu", "Set JAX_PLATFORMS=cpu"),
        ("gpu", None, "device='cpu',"),
    ],
)
def test_the_advice_for_an_absent_platform_can_be_followed(asked, allowed, advice, monkeypatch):
    def local_devices(backend=None):
        raise RuntimeError("Unable to initialize backend 'cuda'")

    monkeypatch.setattr(jax, "local_devices", local_devices)
    monkeypatch.setattr(jax, "config", SimpleNamespace(jax_platforms=allowed))
    with pytest.raises(ValueError, match=f"{advice}.* Unable to initialize") as refusal:
        resolve_devices(asked, TABLE)
    assert ("Pass device='cpu'" in str(refusal.value)) == (asked == "gpu")
