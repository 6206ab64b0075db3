"""What the commands share in applying a model, whether it is a tree or a forest."""

from argparse import Namespace
from typing import Any

import numpy as np
from jaxtyping import Float, Int

from jaxtree._cli.output import check_destination
from jaxtree._estimators.forests.base import BaseForest
from jaxtree._estimators.loading import load
from jaxtree._kernels.devices import check_present
from jaxtree._predict.placement import Placement


def open_model(options: Namespace) -> Any:
    """With all the checks that need no data."""
    if options.output:
        check_destination(options.output, options.data, options.model)
    model = load(options.model)
    if model.n_outputs_ > 1:
        raise ValueError(f"This model has several outputs; call its {options.command} in Python.")
    # Prediction alone would carry on without an absent device.
    check_present(options.device)
    return model


def placement(options: Namespace) -> Placement:
    return {"device": options.device, "n_jobs": options.n_jobs}


def is_forest(model: Any) -> bool:
    return isinstance(model, BaseForest)


def best_classes(model: Any, shares: Float[np.ndarray, "rows classes"]) -> Int[np.ndarray, "rows"]:
    """The position of the class that the model predicts from these shares."""
    return shares.argmax(1) if is_forest(model) else model.tree_._best_class(shares)
