"""`class_weight`, with scikit-learn's meaning, as a weight for each class."""

from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np

from jaxtree._data.cells import plain_labels
from jaxtree._typing import Array, Host


def class_weights(
    class_weight: Any, classes: Sequence[Host], counts: Sequence[Annotated[Host, "classes"]]
) -> list[Annotated[Host, "classes"]]:
    """For each output, the weights of its classes, given their numbers of training rows."""
    if isinstance(class_weight, str):
        return [count.sum() / (len(count) * np.maximum(count, 1)) for count in counts]
    by_output = [class_weight] if isinstance(class_weight, dict) else class_weight
    if len(by_output) != len(classes) or not all(isinstance(each, dict) for each in by_output):
        raise ValueError(
            f'class_weight must be "balanced", or one dict for each of the {len(classes)} '
            f"output(s) of y, but is {class_weight!r}."
        )
    return [_listed(each, labels) for each, labels in zip(by_output, classes, strict=True)]


def weigh_rows(
    weight: Annotated[Array, "rows"] | None,
    y: Annotated[Array, "rows outputs"],
    by_class: Sequence[Annotated[Host, "classes"]],
) -> Annotated[Array, "rows"]:
    """Sample weight × the class weight of each output; a class of -1 weighs 1."""
    xp = y.__array_namespace__()
    for output, weights in enumerate(by_class):
        factor = xp.asarray(np.append(weights, 1.0))[y[:, output]]
        weight = factor if weight is None else weight * factor
    return weight


def _listed(class_weight: dict[Any, Any], classes: Host) -> Annotated[Host, "classes"]:
    weight = dict(zip(plain_labels(class_weight), class_weight.values(), strict=True))
    labels = plain_labels(classes)
    # A fold may lack a class, so a stray key is a mistake only if a class also goes unlisted.
    if (strays := weight.keys() - labels) and (unlisted := set(labels) - weight.keys()):
        raise ValueError(
            f"class_weight lists {sorted(strays, key=str)}, which y does not have, and leaves "
            f"out {sorted(unlisted, key=str)}. Its keys must be the labels of y."
        )
    weights = np.array([weight.get(label, 1.0) for label in labels], np.float64)
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise ValueError(f"class_weight must be finite and not negative, but is {class_weight}.")
    return weights
