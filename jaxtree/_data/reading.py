"""What `fit` is given, checked and turned into a `Dataset`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import jax
import numpy as np
from jaxtyping import Float64, Int32, Shaped
from scipy import sparse

from jaxtree._data.dataset import Dataset
from jaxtree._data.hints import CategoryOrder
from jaxtree._data.jax_arrays import host_numbers
from jaxtree._data.sources import Source, columns_at, unwrap
from jaxtree._data.sparse_checks import checked_rows
from jaxtree._data.table import encode_table, read_table
from jaxtree._data.targets import match_classes, read_classes, read_values, refuse_rows
from jaxtree._data.weights import class_weights, shares_as_rows, weigh_rows
from jaxtree._schema import Schema


class NotASequenceError(TypeError, ValueError):
    """No plain value for each row. Code for scikit-learn expects now one type, now the other."""


def read_training(
    X: Any,
    y: Any,
    sample_weight: Any = None,
    *,
    classify: bool,
    categorical_features: Any = "from_dtype",
    use_category_order: CategoryOrder = "auto",
    class_weight: Any = None,
    weights_are_rows: bool = False,
) -> Dataset:
    """Learn the schema and the classes, and encode the rows by them.

    `weights_are_rows` is for an algorithm to which the scale of the weights matters.
    """
    schema, matrix = read_table(X, categorical_features, use_category_order)
    outputs = _outputs(y, len(matrix), "y")
    schema = replace(schema, target=_name(outputs))
    if classify:
        classes, columns = zip(*(read_classes(each, "y") for each in outputs), strict=True)
    else:
        classes, columns = None, tuple(read_values(each, "y") for each in outputs)
    target = _stack(columns)
    by_class = []
    if classes is not None and class_weight is not None:
        by_class = class_weights(class_weight, classes, count_classes(target, classes))
    weight = _sample_weights(sample_weight, len(matrix), "sample_weight")
    if weights_are_rows and weight is not None:
        weight = shares_as_rows(weight)
    weight = weigh_rows(weight, target, by_class, "sample_weight")
    return Dataset(schema, matrix, target, classes, weight)


def read_validation(
    X_val: Any,
    y_val: Any,
    sample_weight_val: Any = None,
    *,
    schema: Schema,
    classes: tuple[np.ndarray, ...] | None,
    n_outputs: int,
    by_class: Sequence[Float64[np.ndarray, "classes"]] = (),
    suffix: str = "_val",
) -> Dataset:
    """Encode other rows by the schema, the classes and the class weights of the training.

    Errors call the arguments X, y and sample_weight, with the `suffix`.
    """
    X_name, y_name, weight_name = (name + suffix for name in ("X", "y", "sample_weight"))
    if X_val is None or y_val is None:
        raise ValueError(f"This needs both {X_name} and {y_name}.")
    matrix = encode_table(X_val, schema, name=X_name)
    outputs = _outputs(y_val, len(matrix), y_name)
    if len(outputs) != n_outputs:
        raise ValueError(f"{y_name} has {len(outputs)} output(s), but the model has {n_outputs}.")
    if classes is None:
        target = _stack([read_values(each, y_name) for each in outputs])
    else:
        pairs = zip(outputs, classes, strict=True)
        target = _stack([match_classes(each, labels, y_name) for each, labels in pairs])
    weight = _sample_weights(sample_weight_val, len(matrix), weight_name)
    weight = weigh_rows(weight, target, by_class, weight_name)
    return Dataset(schema, matrix, target, classes, weight)


def count_classes(
    y: Int32[np.ndarray, "rows outputs"], classes: Sequence[np.ndarray]
) -> list[np.ndarray]:
    """For each output, the number of rows in each class."""
    pairs = zip(y.T, classes, strict=True)
    return [np.bincount(codes, minlength=len(labels)) for codes, labels in pairs]


def _outputs(y: Any, n_rows: int, name: str) -> list[Source]:
    if y is None:
        raise ValueError("Fitting requires y to be passed, but the target y is None.")
    if sparse.issparse(y):
        raise NotASequenceError(f"{name} is sparse; make it dense with {name}.toarray().")
    source = _per_row(y, n_rows, name)
    if len(source.shape) == 1:
        return [source]
    if len(source.shape) > 2 or not source.shape[1]:
        raise ValueError(f"{name} must have shape (rows,) or (rows, outputs), not {source.shape}.")
    return columns_at(source, range(source.shape[1]))


def _name(outputs: list[Source]) -> str | None:
    name = getattr(outputs[0], "name", None)
    return str(name) if len(outputs) == 1 and isinstance(name, str) and name else None


def _sample_weights(given: Any, n_rows: int, name: str) -> Float64[np.ndarray, "rows"] | None:
    if given is None:
        return None
    source = _per_row(np.full(n_rows, given) if np.isscalar(given) else given, n_rows, name)
    if len(source.shape) != 1:
        raise ValueError(f"{name} must have shape (rows,), not {source.shape}.")
    weight = read_values(source, name)
    refuse_rows(weight < 0, f"Negative values in {name} are not allowed; see row {{row}}.")
    return weight


def _per_row(data: Any, n_rows: int, name: str) -> Source:
    """One entry per row, on the host: checking it on a device would compile for every length."""
    source = unwrap(data, name)
    if source.shape[:1] != (n_rows,):
        raise (ValueError if source.shape else NotASequenceError)(
            f"Inconsistent numbers of samples: the table has {n_rows} rows, but {name} has "
            f"shape {source.shape}."
        )
    if sparse.issparse(source) and source.ndim == 1:
        return checked_rows(source)[0].toarray()[0]
    return host_numbers(source) if isinstance(source, jax.Array) else source


def _stack(columns: Sequence[Shaped[np.ndarray, "rows"]]) -> Shaped[np.ndarray, "rows outputs"]:
    return columns[0][:, None] if len(columns) == 1 else np.stack(columns, axis=1)
