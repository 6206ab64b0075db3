"""What the classifiers share."""

from __future__ import annotations

from typing import Any, TypeAlias

import jax
import numpy as np
from jaxtyping import Float, Integer, Shaped
from scipy import sparse
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score

from jaxtree._data.hints import Table, Values
from jaxtree._data.jax_arrays import to_host
from jaxtree._data.sources import Source, columns_at, unwrap
from jaxtree._data.targets import match_classes, read_classes
from jaxtree._estimators.base import Estimator

Shares: TypeAlias = Float[np.ndarray, "rows classes"]
Labels: TypeAlias = Shaped[np.ndarray, "classes"]


class Classifier(ClassifierMixin, Estimator):
    """With several outputs, probabilities and `classes_` are lists, one item per output."""

    def predict(self, X: Table) -> Shaped[np.ndarray, "rows *outputs"]:
        """Each row's most probable class; the first in `classes_` wins a tie."""
        best = self._values(X).argmax(-1)
        return stack_labels([labels.take(best[:, i]) for i, labels in enumerate(self._labels())])

    def predict_proba(self, X: Table) -> Shares | list[Shares]:
        """Each row's class shares, in the order of `classes_`."""
        shares = self._values(X)
        return _unwrap([shares[:, i, : len(labels)] for i, labels in enumerate(self._labels())])

    def predict_log_proba(self, X: Table) -> Shares | list[Shares]:
        """The logarithm of `predict_proba`; -inf for a class whose share is 0."""
        shares = self.predict_proba(X)
        with np.errstate(divide="ignore"):
            return [np.log(each) for each in shares] if self.n_outputs_ > 1 else np.log(shares)

    def score(self, X: Table, y: Values, sample_weight: Values | None = None) -> float:
        """The share of rows whose class is predicted rightly, in every output.

        It takes any labels that `fit` takes. One that training did not see counts as wrong.
        """
        classes = self._labels()
        predicted = self.predict(X).reshape(-1, len(classes))
        is_right = np.ones(len(predicted), bool)
        outputs = _label_columns(y, predicted.shape)
        for labels, given, guessed in zip(classes, outputs, predicted.T, strict=True):
            is_right &= _known_classes(given, labels) == match_classes(guessed, labels, "y")
        return float(accuracy_score(np.ones_like(is_right), is_right, sample_weight=sample_weight))

    @property
    def classes_(self) -> Labels | list[Labels]:
        """The sorted labels."""
        return _unwrap(list(self._labels()))

    @property
    def n_classes_(self) -> int | Integer[np.ndarray, "outputs"]:
        """The number of classes."""
        return _unwrap(np.array([len(labels) for labels in self._labels()], np.intp))

    def _labels(self) -> tuple[Labels, ...]:
        return self._learned()._classes or ()


def stack_labels(
    columns: list[Shaped[np.ndarray, "rows"]],
) -> Shaped[np.ndarray, "rows *outputs"]:
    if len(columns) == 1:
        return columns[0]
    same_kind = len({column.dtype.kind for column in columns}) == 1
    return np.stack(columns, axis=1, dtype=None if same_kind else object)


def _label_columns(y: Values, shape: tuple[int, ...]) -> list[Source]:
    source = unwrap(y, "y")
    source = source.toarray() if sparse.issparse(source) else source
    source = to_host(source) if isinstance(source, jax.Array) else source
    if source.shape not in (shape, shape[:1] if shape[1] == 1 else shape):
        raise ValueError(
            f"Found inconsistent numbers of samples or outputs: X has {shape[0]} rows and the "
            f"model {shape[1]} output(s), but y has shape {source.shape}."
        )
    return [source] if len(source.shape) == 1 else columns_at(source, range(shape[1]))


def _known_classes(column: Source, classes: Labels) -> Integer[np.ndarray, "rows"]:
    """Each row's index in `classes`, or -1. Text for numbers, or the reverse, is a mistake."""
    indices = match_classes(column, classes, "y")
    if indices.max() < 0:
        given, known = read_classes(column, "y")[0].tolist()[0], classes.tolist()[0]
        if isinstance(given, str) != isinstance(known, str):
            raise ValueError(
                f"y has labels such as {given!r}, but the model's classes are such as {known!r}. "
                "Pass the labels as they were in fit."
            )
    return indices


def _unwrap(by_output: Any) -> Any:
    return by_output[0] if len(by_output) == 1 else by_output
