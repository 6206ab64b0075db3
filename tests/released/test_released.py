"""Today's code gives the release's trees, and its command line's tables."""

import numpy as np
import pandas as pd
import pytest

from tests.released import record
from tests.released.cases import CASES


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
        if name == "c45-rules.csv":
            # The release printed each value with J48's tolerance added.
            values = {"1e-06": "0", r"-0\.999999": "-1"}
            expected["conditions"] = expected["conditions"].replace(values, regex=True)
        pd.testing.assert_frame_equal(written, expected, rtol=1e-10, obj=name)
