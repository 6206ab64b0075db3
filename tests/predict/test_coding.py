"""Encoded rows belong to their model, and trees on one table stack."""

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from jaxtree import DecisionTreeRegressor

predict = jax.jit(lambda tree, rows: tree.predict(rows))


def stack(pytrees):
    return jax.tree.map(lambda *arrays: jnp.stack(arrays), *pytrees)


def fit(X):
    return DecisionTreeRegressor(categorical_features=["c"] if "c" in X else None).fit(X, [1, 2, 3])


NUMBERS = pd.DataFrame({"p": [1, 2, 3], "q": [3, 2, 1]})
UNLIKE = {
    "text": (pd.DataFrame({"c": list("abc")}), pd.DataFrame({"c": list("bcd")})),
    "numbers": (pd.DataFrame({"c": [1, 2, 3]}), pd.DataFrame({"c": [2, 3, 4]})),
    "order of columns": (NUMBERS, NUMBERS[["q", "p"]]),
}


@pytest.mark.parametrize("tables", UNLIKE.values(), ids=UNLIKE)
def test_another_models_rows_are_refused_with_the_way_out(tables):
    a, b = map(fit, tables)
    rows = a.encode(tables[1])
    # With the same shapes, this call leaves a compiled function that the next must not reuse.
    assert_array_equal(predict(a.to_jax(), rows), a.predict(tables[1]))
    with pytest.raises(ValueError, match=r"own model's encode.*sample_weight"):
        predict(b.to_jax(), rows)
    with pytest.raises(ValueError, match=r"own model's encode.*sample_weight"):
        stack([a.to_jax(), b.to_jax()])
    with pytest.raises(ValueError, match="own model's encode"):
        jax.vmap(predict, (0, None))(stack([b.to_jax()] * 2), rows)


def test_trees_on_other_numeric_columns_stack_each_with_its_own_rows():
    models = [fit(NUMBERS[[name]]) for name in NUMBERS]
    forest, rows = stack([m.to_jax() for m in models]), stack([m.encode(NUMBERS) for m in models])
    assert_array_equal(jax.vmap(predict)(forest, rows), [[1, 2, 3]] * 2)


def test_unlike_trees_stack_by_their_leaves_each_with_its_own_rows():
    def stack_leaves(pytrees):
        leaves = map(jnp.stack, zip(*map(jax.tree.leaves, pytrees), strict=True))
        return jax.tree.unflatten(jax.tree.structure(pytrees[0]), leaves)

    X, models = UNLIKE["text"][1], list(map(fit, UNLIKE["text"]))
    forest = stack_leaves([model.to_jax() for model in models])
    rows = stack_leaves([model.encode(X) for model in models])
    assert_array_equal(jax.vmap(predict)(forest, rows), [model.predict(X) for model in models])


def test_a_bootstrap_by_weights_stacks_and_predicts_as_one_by_rows():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"c": rng.choice(list("abcdefghijkl"), 30), "x": rng.normal(size=30)})
    y = rng.normal(size=30)
    samples = rng.integers(30, size=(5, 30))
    assert len({X["c"][rows].nunique() for rows in samples}) > 1
    models = [
        DecisionTreeRegressor(max_depth=2).fit(X, y, np.bincount(rows, minlength=30))
        for rows in samples
    ]
    forest = stack([model.to_jax(max_nodes=32) for model in models])
    by_rows = [DecisionTreeRegressor(max_depth=2).fit(X.iloc[rows], y[rows]) for rows in samples]
    stacked = jax.vmap(predict, (0, None))(forest, models[0].encode(X))
    assert_allclose(stacked, [model.predict(X) for model in by_rows], rtol=1e-6)


def test_an_exported_function_refuses_another_models_rows():
    pytest.importorskip("flatbuffers")
    tables = UNLIKE["text"]
    a, b = map(fit, tables)
    exported = jax.export.export(jax.jit(a.to_jax().predict))(a.encode(tables[0]))
    restored = jax.export.deserialize(exported.serialize())
    assert_array_equal(restored.call(a.encode(tables[0])), [1, 2, 3])
    with pytest.raises(ValueError, match="own model's encode"):
        restored.call(b.encode(tables[1]))
