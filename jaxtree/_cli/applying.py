"""What `predict` and `score` share: opening the model, and where it is to run."""

from argparse import Namespace
from typing import Any

from jaxtree._cli.output import check_destination
from jaxtree._estimators.loading import load
from jaxtree._kernels.devices import resolve_devices
from jaxtree._predict.placement import Placement


def open_model(options: Namespace) -> Any:
    """With all the checks that need no data."""
    if options.output:
        check_destination(options.output, options.data, options.model)
    model = load(options.model)
    if model.n_outputs_ > 1:
        raise ValueError(f"This model has several outputs; call its {options.command} in Python.")
    # Prediction alone would carry on without an absent device.
    resolve_devices(options.device, None)
    return model


def placement(options: Namespace) -> Placement:
    return {"device": options.device, "n_jobs": options.n_jobs}
