"""The files and pickles of every format version open whole, with their own settings."""

import json
import pickle
import re

import pytest

from jaxtree import load
from jaxtree._storage.container import read_state, write_state
from tests.saved_models import FOLDER, behaviour, estimators_of, last_tree, table

STORED = [(version, name) for version in (1, 2, 3) for name in estimators_of(version)]
OLD_DEFAULTS = {"use_category_order": False, "min_samples_category": 1}


@pytest.fixture(params=[".jaxtree", ".pickle"])
def stored(request):
    def read(version, name):
        path = (FOLDER / f"version_{version}" / name).with_suffix(request.param)
        return load(path) if request.param == ".jaxtree" else pickle.loads(path.read_bytes())

    return read


def recorded(version, name):
    return json.loads((FOLDER / f"version_{version}" / f"{name}.json").read_text())


@pytest.mark.parametrize(("version", "name"), STORED)
def test_an_old_model_behaves_as_it_did_also_once_stored_again(stored, version, name, tmp_path):
    model = stored(version, name)
    model.save(tmp_path / "again")
    for each in (model, load(tmp_path / "again"), pickle.loads(pickle.dumps(model))):
        assert behaviour(each) == recorded(version, name)
        assert (last_tree(each).tree_._saw_missing is None) == (version == 1)


@pytest.mark.parametrize(("version", "name"), STORED)
def test_an_old_model_keeps_the_defaults_of_its_release(stored, version, name):
    expected = estimators_of(version)[name].get_params()
    if version < 3:
        expected |= {key: value for key, value in OLD_DEFAULTS.items() if key in expected}
        expected["use_category_order"] = name == "ordered"
    assert repr(stored(version, name).get_params()) == repr(expected)


def test_a_parameter_that_an_old_file_lacks_reproduces_its_release(tmp_path):
    with open(FOLDER / "version_2" / "regressor.jaxtree", "rb") as file:
        write_state(tmp_path / "bare", read_state(file) | {"parameters": {}})
    assert load(tmp_path / "bare").get_params().items() >= OLD_DEFAULTS.items()


@pytest.mark.parametrize("name", estimators_of(2))
def test_a_model_of_version_2_prints_its_conditions_as_it_did(stored, name):
    texts = stored(2, name).to_text(), (FOLDER / "version_2" / f"{name}.txt").read_text("utf-8")
    now, then = (re.findall(r"\|-- (.*?): ", text) for text in texts)
    assert now == then != []


def test_the_chosen_size_of_a_version_1_path_is_the_trees(stored):
    model = stored(1, "cart")
    assert model.cv_path_.n_leaves[model.cv_path_.chosen] == model.get_n_leaves()


def test_a_model_of_the_numba_back_end_opens_with_the_native_one_and_refits_alike(stored):
    model = stored(2, "numba")
    assert model.backend == "native"
    assert behaviour(model) == behaviour(model.fit(*table())) == recorded(2, "numba")
