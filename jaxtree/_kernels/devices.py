"""What `device` and `n_jobs` mean."""

import os
from collections.abc import Sequence
from functools import cache
from importlib.metadata import entry_points
from importlib.util import find_spec
from typing import Any, TypeAlias

import jax
import joblib

# `jax.Device` comes from an extension module and has no static type.
Device: TypeAlias = Any
DeviceChoice: TypeAlias = str | Device | Sequence[Device] | None

# The processes that have asked for devices: this one, or one that it was forked from.
_started_in: set[int] = set()


def resolve_devices(device: DeviceChoice, matrix: object) -> list[Device]:
    """The devices that share the work on `matrix`. An absent one is a ValueError."""
    _started_in.add(os.getpid())
    held = matrix.sharding.device_set if isinstance(matrix, jax.Array) else ()
    home = sorted(held, key=lambda one: one.id)
    if device is None:
        return home or [default_device()]
    if isinstance(device, str):
        present = _local_devices(device)
        return home if set(home) & set(present) else present[:1]

    devices: list[Device] = list(device) if isinstance(device, list | tuple) else [device]
    if not devices or not all(isinstance(one, jax.Device) for one in devices):
        raise ValueError(
            f"device must be None, 'cpu', 'gpu', a jax.Device or a list of jax.Device; "
            f"got {device!r}."
        )
    if len(set(devices)) < len(devices) or len({one.platform for one in devices}) > 1:
        raise ValueError(f"device must list different devices of one platform; got {device!r}.")
    return devices


def check_not_forked() -> None:
    """Call before JAX computes. Its threads do not survive a fork, and it would wait for ever."""
    if _started_in - {os.getpid()}:
        raise RuntimeError(
            "JAX cannot run in a process that was forked after JAX started. Start the processes "
            "with multiprocessing.get_context('spawn'), or with joblib."
        )


def named_default() -> Device | str | None:
    """What the user has set with `jax.default_device`."""
    return jax.config.jax_default_device  # type: ignore[attr-defined]


def default_device() -> Device:
    chosen = named_default()
    return chosen if isinstance(chosen, jax.Device) else jax.local_devices(backend=chosen)[0]


def is_host(device: DeviceChoice) -> bool:
    """Whether it asks for nothing but this machine's CPU, for which JAX need not start."""
    return device is None or (isinstance(device, str) and device == "cpu")


def check_present(device: DeviceChoice) -> None:
    """An absent device is a ValueError."""
    if not is_host(device):
        resolve_devices(device, None)


def default_gpu() -> Device | None:
    """JAX's default device, if that is a GPU. Without a plugin for one, JAX is not started."""
    if jax.config.jax_platforms == "cpu" or not _has_plugin():  # type: ignore[attr-defined]
        return None
    check_not_forked()
    device = resolve_devices(None, None)[0]
    return device if device.platform == "gpu" else None


@cache
def _has_plugin() -> bool:
    """JAX finds its GPU back ends in these two ways."""
    return bool(find_spec("jax_plugins") or entry_points(group="jax_plugins"))


def _local_devices(platform: str) -> list[Device]:
    try:
        return jax.local_devices(backend=platform)
    except RuntimeError as error:
        fix = "Pass device='cpu', or for an NVIDIA GPU install jaxtree's extra cuda12 or cuda13."
        allowed = jax.config.jax_platforms  # type: ignore[attr-defined]
        if allowed and platform not in allowed.split(","):
            fix = f"JAX_PLATFORMS allows only {allowed!r}: add to it, or leave `device` out."
        elif platform == "cpu":
            # JAX starts all its back ends together, so the fault is another's.
            fix = "Set JAX_PLATFORMS=cpu, or leave `backend` out to use the native core."
        raise ValueError(
            f"device={platform!r} is not available. {fix} JAX says: {error}"
        ) from error


def thread_count(n_jobs: int | None) -> int:
    """How many CPU threads to use. As in joblib, -1 is every core and -2 all but one."""
    if n_jobs == 0:
        raise ValueError("n_jobs=0 leaves no thread to work; pass None, or a number other than 0.")
    if n_jobs is not None and n_jobs > 0:
        return int(n_jobs)
    # This count follows the CPU affinity and a container's quota.
    cores = joblib.cpu_count()
    if n_jobs is not None:
        return max(cores + 1 + int(n_jobs), 1)
    # joblib gives each of its worker processes a share of the cores through this variable.
    share = os.environ.get("OMP_NUM_THREADS", "")
    return min(cores, max(int(share), 1)) if share.isdecimal() else cores
