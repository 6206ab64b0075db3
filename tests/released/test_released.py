"""Today's code gives the release's trees, its command line's tables, and runs its exports."""

import jax
import numpy as np
import pandas as pd
import pytest

from tests.released import record
from tests.released.cases import CASES, table


@pytest.fixture(scope="module")
def trees():
    with np.load(record.FOLDER / "trees.npz") as arrays:
        yield arrays


@pytest.mark.parametrize("name", CASES)
def test_the_tree_is_the_releases(name, trees):
    model = record.fitted(name)
    if model.pruning == "cv_1se":
        # The release's rule kept fewer leaves of the same tree.
        path, leaves = model.pruning_path(), (trees[f"{name}/feature"] < 0).sum()
        (alpha,) = path.ccp_alphas[path.n_leaves == leaves]
        model = model.prune("cost_complexity", ccp_alpha=alpha)
    tree = model.tree_
    assert tree.node_count > 1
    for field in record.EXACT:
        np.testing.assert_array_equal(getattr(tree, field), trees[f"{name}/{field}"], field)
    for field in record.ROUNDED:
        expected = trees[f"{name}/{field}"]
        np.testing.assert_allclose(getattr(tree, field), expected, 1e-10, 1e-12, err_msg=field)


@pytest.mark.parametrize("run", record.RUNS)
def test_the_command_line_writes_the_releases_tables(run, tmp_path):
    for name, text in record.command_outputs(run, tmp_path).items():
        (tmp_path / name).write_text(text)
        written, expected = pd.read_csv(tmp_path / name), pd.read_csv(record.FOLDER / name)
        pd.testing.assert_frame_equal(written, expected, rtol=1e-10, obj=name)


def test_a_function_exported_by_the_release_takes_todays_tree_and_rows():
    model = record.fitted(record.EXPORTED_CASE)
    serialized = (record.FOLDER / "predict_proba.jax_export").read_bytes()
    shares = jax.export.deserialize(bytearray(serialized)).call(*record.exported_arguments(model))
    X = table(CASES[record.EXPORTED_CASE].table).X
    np.testing.assert_allclose(shares, model.predict_proba(X[: record.EXPORTED_ROWS]), atol=1e-6)
