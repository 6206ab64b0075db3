"""Each row's weight, from `sample_weight` and `class_weight` with scikit-learn's meanings."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from jaxtyping import Float64, Integer, Shaped

from jaxtree._data.cells import plain_labels

# Wide enough for shares that were normalised in float32.
SHARES_TOLERANCE = 1e-4


def class_weights(
    class_weight: Any,
    classes: Sequence[np.ndarray],
    counts: Sequence[Integer[np.ndarray, "classes"]],
) -> list[Float64[np.ndarray, "classes"]]:
    """For each output, the weights of its classes, given their numbers of training rows."""
    if isinstance(class_weight, str):
        return [count.sum() / (len(count) * np.maximum(count, 1)) for count in counts]
    by_output = [class_weight] if isinstance(class_weight, dict) else class_weight
    if len(by_output) != len(classes) or not all(isinstance(each, dict) for each in by_output):
        raise ValueError(
            f'class_weight must be "balanced", or one dict for each of the {len(classes)} '
            f"output(s) of y, but is {class_weight!r}."
        )
    pairs = zip(by_output, classes, strict=True)
    return [by_label(each, labels, "class_weight") for each, labels in pairs]


@np.errstate(over="ignore")
def weigh_rows(
    weight: Float64[np.ndarray, "rows"] | None,
    y: Shaped[np.ndarray, "rows outputs"],
    by_class: Sequence[Float64[np.ndarray, "classes"]],
    name: str,
) -> Float64[np.ndarray, "rows"] | None:
    """Sample weight × the class weight of each output; a class of -1 weighs 1."""
    for output, weights in enumerate(by_class):
        factor = np.append(weights, 1.0).take(y[:, output])
        weight = factor if weight is None else weight * factor
    total = len(y) if weight is None else weight.sum()
    if total == 0:
        raise ValueError(f"Every row's weight is zero; check {name} and class_weight.")
    if total == np.inf:
        raise ValueError(f"The sum of the weights overflows; scale {name} down.")
    return weight


def shares_as_rows(weight: Float64[np.ndarray, "rows"]) -> Float64[np.ndarray, "rows"]:
    """Weights that sum to 1, as boosting's do, scaled to average 1; any others as they are."""
    total, n_rows = weight.sum(), np.count_nonzero(weight)
    return weight * float(n_rows) if abs(total - 1) < SHARES_TOLERANCE else weight


def by_label(
    amounts: Mapping[Any, Any], classes: np.ndarray, name: str
) -> Float64[np.ndarray, "classes"]:
    """The parameter `name`, a dict, in the order of the classes. One that it leaves out has 1."""
    amount = dict(zip(plain_labels(amounts), amounts.values(), strict=True))
    labels = plain_labels(classes)
    # A fold may lack a class, so a stray key is a mistake only if a class also goes unlisted.
    if (strays := amount.keys() - labels) and (unlisted := set(labels) - amount.keys()):
        raise ValueError(
            f"{name} lists {sorted(strays, key=str)}, which y does not have, and leaves "
            f"out {sorted(unlisted, key=str)}. Its keys must be the labels of y."
        )
    try:
        listed = np.array([float(amount.get(label, 1.0)) for label in labels])
    except (TypeError, ValueError):
        raise ValueError(f"{name} must hold one number for a class, but is {amounts}.") from None
    if not (np.isfinite(listed) & (listed >= 0)).all():
        raise ValueError(f"{name} must be finite and not negative, but is {amounts}.")
    return listed
