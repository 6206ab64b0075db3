"""The released fits that the JAX back end's tests share, so that each is compiled once."""

import jax

from tests.released import record

# One for each kind of program. `pytest --thorough` takes all of `tests.released.cases`.
PLAIN = "plain-gini-deep"
MIXED = "mixed-gini-leaf"
REGRESSION = "skewed_real-squared_error-deep"
MANY_CLASSES = "many_classes-gini-shallow"
ID3 = "small_mixed-ID3Classifier-unlimited"
C45 = "mixed-C45Classifier-pruned"
KINDS = [PLAIN, MIXED, REGRESSION, MANY_CLASSES, ID3, C45]


def on_jax(name, **parameters):
    """On the platform of this run, however small the table."""
    return record.fitted(name, backend="jax", device=jax.devices()[0], **parameters).tree_


def on_native(name, **parameters):
    return record.fitted(name, backend="native", device="cpu", **parameters).tree_
