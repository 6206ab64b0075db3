"""A checkout whose native core is not built."""

import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

import jaxtree
from jaxtree import C45Classifier, DecisionTreeClassifier
from jaxtree._kernels import native
from tests.grow.jax_backend.released import PLAIN
from tests.grow.test_process import run_python
from tests.released.cases import CASES, table
from tests.support.forms import assert_identical

X, y, _ = table(CASES[PLAIN].table)


@pytest.fixture
def unbuild(monkeypatch):
    return lambda: monkeypatch.setattr(native, "MODULE", "jaxtree._absent")


@pytest.mark.parametrize("pruning", [None, "pre", "reduced_error"])
def test_cart_fits_loads_and_predicts_with_jax(pruning, unbuild, tmp_path):
    model = DecisionTreeClassifier(max_depth=4, pruning=pruning).fit(X, y)
    tree, shares = model.tree_, model.predict_proba(X)
    unbuild()
    model.set_params(backend="jax").fit(X, y).save(tmp_path / "model")
    assert_identical(model.tree_, tree)
    for rows in (X, sparse.csr_array(X)):
        assert_array_equal(jaxtree.load(tmp_path / "model").predict_proba(rows), shares)


def test_anything_else_says_how_to_build(unbuild):
    model = DecisionTreeClassifier(max_depth=2).fit(X, y)
    unbuild()
    for use in (
        lambda: DecisionTreeClassifier().fit(X, y),
        lambda: C45Classifier().fit(X, y),
        lambda: model.predict(X),
        lambda: model.shap_values(X),
    ):
        with pytest.raises(ImportError, match=r"not built.* `pip install -e \.`"):
            use()


@pytest.mark.slow
def test_importing_and_loading_do_not_import_the_core():
    assert run_python("""
        import sys, jaxtree
        jaxtree.load("tests/models/version_2/cart.jaxtree")
        print("jaxtree._native" in sys.modules)
    """) == ["False"]
