"""Objects of JAX, NumPy and scikit-learn as plain descriptions, and back.

Only the classes and functions listed here are ever looked up by a name from a file.
"""

import inspect
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from sklearn import metrics, model_selection

_SPLITTERS = {
    name: getattr(model_selection, name)
    for name in (
        "GroupKFold",
        "GroupShuffleSplit",
        "KFold",
        "LeaveOneGroupOut",
        "LeaveOneOut",
        "LeavePGroupsOut",
        "LeavePOut",
        "PredefinedSplit",
        "RepeatedKFold",
        "RepeatedStratifiedKFold",
        "ShuffleSplit",
        "StratifiedGroupKFold",
        "StratifiedKFold",
        "StratifiedShuffleSplit",
        "TimeSeriesSplit",
    )
}
_METRICS = {
    name: getattr(metrics, name)
    for name in metrics.__all__
    if name.endswith(("_score", "_error", "_loss", "_deviance", "_corrcoef"))
}
_SCORER = type(metrics.get_scorer("r2"))


def is_device_list(value: Any) -> bool:
    return (
        type(value) in (list, tuple)
        and len(value) > 0
        and all(isinstance(item, jax.Device) for item in value)
    )


def describe(value: Any) -> tuple[str, Any] | None:
    """A tag of `BUILDERS` and its argument, or None for an object that is not known here."""
    kind = type(value)
    if isinstance(value, jax.Device):
        return "device", [value.platform, value.id]
    if is_device_list(value):
        return "devices", [value[0].platform, [device.id for device in value]]
    if (
        kind is np.random.RandomState
        and value.get_state(legacy=False)["bit_generator"] == "MT19937"
    ):
        return "random_state", list(value.get_state())
    if kind in _SPLITTERS.values():
        settings = vars(value) | getattr(value, "cvargs", {})
        names = inspect.signature(kind).parameters
        return "splitter", [kind.__name__, {name: settings[name] for name in names}]
    if kind is _SCORER and (parts := _scorer_parts(value)):
        return "scorer", parts
    return None


def _scorer_parts(scorer: Any) -> list[Any] | None:
    """The arguments of `_scorer`, or None if it cannot rebuild this one.

    scikit-learn has no public way to ask a scorer for them. Should its private names change, a
    scorer is left out of a file like any other code, and all else works.
    """
    try:
        metric, sign = scorer._score_func, scorer._sign
        method, settings = scorer._response_method, scorer._kwargs
    except AttributeError:
        return None
    return [metric.__name__, sign > 0, method, settings] if metric in _METRICS.values() else None


def _devices(platform: str, ids: list[int]) -> list[jax.Device] | str:
    """Absent devices become their platform's name, so a refit never moves to another silently."""
    try:
        present = {device.id: device for device in jax.devices(platform)}
        return [present[number] for number in ids]
    except (RuntimeError, KeyError):
        return platform


def _device(platform: str, number: int) -> jax.Device | str:
    found = _devices(platform, [number])
    return found if isinstance(found, str) else found[0]


def _random_state(state: list[Any]) -> np.random.RandomState:
    random = np.random.RandomState(0)
    random.set_state(tuple(state))
    if not 0 <= state[2] <= len(state[1]):
        raise ValueError("a random state's position is out of range")
    return random


def _scorer(metric: str, greater: bool, method: Any, settings: dict[str, Any]) -> Any:
    return metrics.make_scorer(
        _METRICS[metric], greater_is_better=greater, response_method=method, **settings
    )


BUILDERS: dict[str, Callable[[Any], Any]] = {
    "device": lambda parts: _device(*parts),
    "devices": lambda parts: _devices(*parts),
    "random_state": _random_state,
    "splitter": lambda parts: _SPLITTERS[parts[0]](**parts[1]),
    "scorer": lambda parts: _scorer(*parts),
}
