"""What `fit` is given, checked and turned into a `Dataset`."""

from collections.abc import Sequence
from typing import Annotated, Any

import jax
import numpy as np
from jax.experimental.multihost_utils import process_allgather
from scipy import sparse

from jaxtree._data.dataset import Dataset
from jaxtree._data.sources import Source, columns_at, sortable, unwrap
from jaxtree._data.table import encode_table, read_table
from jaxtree._data.targets import match_classes, read_classes, read_values, refuse_rows
from jaxtree._data.weights import class_weights, shares_as_rows, weigh_rows
from jaxtree._schema import Schema
from jaxtree._typing import Array, Host


def read_training(
    X: Any,
    y: Any,
    sample_weight: Any = None,
    *,
    classify: bool,
    categorical_features: Any = "from_dtype",
    class_weight: Any = None,
    weights_are_rows: bool = False,
) -> Dataset:
    """Learn the schema and the classes, and encode the rows by them.

    `weights_are_rows` is for an algorithm to which the scale of the weights matters.
    """
    schema, matrix = read_table(X, categorical_features)
    with jax.enable_x64(True):
        outputs = _outputs(y, matrix, "y")
        if classify:
            classes, columns = zip(*(read_classes(each, "y") for each in outputs), strict=True)
        else:
            classes, columns = None, tuple(read_values(each, "y") for each in outputs)
        target = _stack(columns)
        by_class = []
        if classes is not None and class_weight is not None:
            by_class = class_weights(class_weight, classes, count_classes(target, classes))
        weight = _sample_weights(sample_weight, matrix, "sample_weight")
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
    classes: tuple[Host, ...] | None,
    n_outputs: int,
    by_class: Sequence[Annotated[Host, "classes"]] = (),
) -> Dataset:
    """Encode held-out rows by the schema, the classes and the class weights of the training."""
    if X_val is None or y_val is None:
        raise ValueError("A validation set needs both X_val and y_val.")
    matrix = encode_table(X_val, schema, name="X_val")
    with jax.enable_x64(True):
        outputs = _outputs(y_val, matrix, "y_val")
        if len(outputs) != n_outputs:
            raise ValueError(f"y_val has {len(outputs)} output(s), but y has {n_outputs}.")
        if classes is None:
            target = _stack([read_values(each, "y_val") for each in outputs])
        else:
            pairs = zip(outputs, classes, strict=True)
            target = _stack([match_classes(each, labels, "y_val") for each, labels in pairs])
        weight = _sample_weights(sample_weight_val, matrix, "sample_weight_val")
        weight = weigh_rows(weight, target, by_class, "sample_weight_val")
    return Dataset(schema, matrix, target, classes, weight)


def count_classes(y: Annotated[Array, "rows outputs"], classes: Sequence[Host]) -> list[Host]:
    """For each output, the number of rows in each class."""
    xp = y.__array_namespace__()
    return [
        jax.device_get(xp.bincount(y[:, output], minlength=len(labels)))
        for output, labels in enumerate(classes)
    ]


def _outputs(y: Any, matrix: Array, name: str) -> list[Source]:
    if y is None:
        raise ValueError("Fitting requires y to be passed, but the target y is None.")
    if sparse.issparse(y):
        raise TypeError(f"{name} is sparse; make it dense with {name}.toarray().")
    source = _per_row(y, matrix, name)
    if len(source.shape) == 1:
        return [source]
    if len(source.shape) > 2 or not source.shape[1]:
        raise ValueError(f"{name} must have shape (rows,) or (rows, outputs), not {source.shape}.")
    return columns_at(source, range(source.shape[1]))


def _sample_weights(given: Any, matrix: Array, name: str) -> Annotated[Array, "rows"] | None:
    if given is None:
        return None
    source = _per_row(np.full(len(matrix), given) if np.isscalar(given) else given, matrix, name)
    if len(source.shape) != 1:
        raise ValueError(f"{name} must have shape (rows,), not {source.shape}.")
    weight = read_values(source, name)
    refuse_rows(weight < 0, f"Negative values in {name} are not allowed; see row {{row}}.")
    return weight


def _per_row(data: Any, matrix: Array, name: str) -> Source:
    """One entry per row of the matrix. It stays on a device only beside a matrix that is on one."""
    source = sortable(unwrap(data, name))
    if source.shape[:1] != matrix.shape[:1]:
        raise ValueError(
            f"Inconsistent numbers of samples: the table has {len(matrix)} rows, but {name} has "
            f"shape {source.shape}."
        )
    if not isinstance(source, jax.Array):
        return source
    if not source.is_fully_addressable:
        return process_allgather(source, tiled=True)
    if isinstance(matrix, jax.Array) and matrix.is_fully_addressable:
        return source
    if source.dtype.kind == "V":  # bfloat16 and its kin, which NumPy does not take for numbers.
        source = source.astype(np.float32)
    return jax.device_get(source)


def _stack(columns: Sequence[Annotated[Array, "rows"]]) -> Annotated[Array, "rows outputs"]:
    if len(columns) == 1:
        return columns[0][:, None]
    return columns[0].__array_namespace__().stack(columns, axis=1)
