"""Making sure that the processes which share a fit were asked for the same one.

They run in lockstep from here on, so a difference would leave one waiting for ever.
"""

from typing import Any

import jax
import joblib

from jaxtree._data.jax_arrays import to_host
from jaxtree._grow.shared.exchange import gather

# These may differ between processes, or have no hash.
LOCAL_PARAMETERS = ("device", "n_jobs", "verbose", "scoring")


def is_shared(X: Any, device: Any) -> bool:
    """Whether other processes take part in the fit."""
    if device is None or isinstance(device, str):
        return _is_spread(X)
    devices = device if isinstance(device, list | tuple) else [device]
    return len({getattr(one, "process_index", None) for one in devices} - {None}) > 1


def agree(estimator: Any, tables: dict[str, Any], columns: dict[str, Any]) -> list[Any]:
    """Refuse a call that differs between processes, and give every process the whole `columns`."""
    parameters = estimator.get_params(deep=False)
    facts = {name: parameters[name] for name in parameters.keys() - LOCAL_PARAMETERS}
    for name, given in (tables | columns).items():
        facts[name] = (given.shape, str(given.dtype)) if _is_spread(given) else given
    own = {name: joblib.hash(_plain(fact)) for name, fact in facts.items()}
    everyone = gather(own)
    if names := sorted(name for name in own if any(own[name] != it.get(name) for it in everyone)):
        raise ValueError(
            f"The processes differ in {', '.join(names)}. Each must call fit with the same "
            "parameters, and with the same global arrays."
        )
    return [to_host(given) if _is_spread(given) else given for given in columns.values()]


def _is_spread(given: Any) -> bool:
    traced = isinstance(given, jax.core.Tracer)
    return isinstance(given, jax.Array) and not traced and not given.is_fully_addressable


def _plain(fact: Any) -> Any:
    return jax.device_get(fact) if isinstance(fact, jax.Array) else fact
