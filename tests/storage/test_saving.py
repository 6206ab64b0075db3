"""What `save`, `load`, pickle, `copy` and `clone` keep."""

import copy
import dataclasses
import io
import os
import pickle
import stat
import subprocess
import sys
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from functools import cache

import jax
import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import f1_score, make_scorer
from sklearn.model_selection import PredefinedSplit, RepeatedKFold, ShuffleSplit, TimeSeriesSplit

from jaxtree import DecisionTreeClassifier, DecisionTreeRegressor, load
from jaxtree._storage import objects
from tests import saved_models
from tests.support.export_tables import chain_model, ordered_model

NAMES = list(saved_models.estimators())
fitted = cache(saved_models.fitted)
X = np.arange(8.0)[:, None]
Y = np.array([0, 0, 0, 1, 1, 1, 0, 0])


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.jaxtree"


@pytest.fixture(params=["file", "pickle"])
def round_trip(request, path):
    def through_file(model):
        model.save(path)
        return load(path)

    return through_file if request.param == "file" else lambda m: pickle.loads(pickle.dumps(m))


def stump(**parameters):
    return DecisionTreeClassifier().fit(X, Y).set_params(**parameters)


def assert_same_arrays(one, other):
    for field in dataclasses.fields(one):
        if isinstance(value := getattr(one, field.name), np.ndarray):
            np.testing.assert_array_equal(getattr(other, field.name), value)


@pytest.mark.parametrize("name", NAMES)
def test_a_model_comes_back_whole(round_trip, name):
    model = fitted(name)
    again = round_trip(model)
    assert type(again) is type(model)
    assert repr(again) == repr(model)
    assert vars(again).keys() == vars(model).keys()
    assert again.to_text() == model.to_text()
    assert saved_models.behaviour(again) == saved_models.behaviour(model)
    assert repr(again.tree_._schema) == repr(model.tree_._schema)
    assert_same_arrays(model.tree_, again.tree_)
    if name == "cart":
        assert_same_arrays(model.cv_path_, again.cv_path_)


@pytest.mark.parametrize(
    "labels",
    [
        np.array(["no", "sí\n"]),
        np.array(["no", "yes"], object),
        np.array([False, True]),
        np.array([-1, 7], np.int8),
        np.array([2**62, 2**62 + 1]),
        np.array([1, 2], np.float32),
    ],
    ids=str,
)
def test_class_labels_keep_their_type(round_trip, labels):
    model = DecisionTreeClassifier().fit(X, labels[Y])
    np.testing.assert_array_equal(round_trip(model).classes_, model.classes_, strict=True)


@pytest.mark.parametrize(
    "values",
    [
        ["007", "7"],
        [1, 2**70],
        [0.1, np.inf],
        [False, True],
        [date(2024, 1, 1), date(2024, 1, 2)],
        [datetime(2024, 1, 1, tzinfo=UTC), datetime(2024, 1, 1, 0, 0, 0, 1, UTC)],
        [timedelta(-1), timedelta(microseconds=1)],
    ],
    ids=str,
)
def test_categories_keep_their_type(round_trip, values):
    table = pd.DataFrame({"x": pd.Series(values, dtype=object)})
    again = round_trip(DecisionTreeClassifier(categorical_features="all").fit(table, [0, 1]))
    assert repr(again.tree_._schema.columns[0].categories) == repr(tuple(values))
    assert again.predict(table).tolist() == [0, 1]


def test_ordered_levels_come_back(round_trip):
    model, rows = ordered_model("cart")
    again = round_trip(model)
    assert again.to_text() == model.to_text()
    assert again.apply(rows).tolist() == model.apply(rows).tolist()


def test_a_tree_of_medians_comes_back_prints_and_converts_as_one(round_trip):
    model = DecisionTreeRegressor().fit(X, Y).set_params(splitter="lookahead")
    model.tree_ = dataclasses.replace(model.tree_, _impurity_name="absolute_error")
    again = round_trip(model)
    assert again.to_text().endswith("Predictions are medians.")
    converted = again.to_sklearn()
    assert (converted.criterion, converted.splitter) == ("absolute_error", "best")


def test_several_outputs_come_back(round_trip):
    y = np.column_stack([Y, np.arange(8) % 3])
    for model in (DecisionTreeClassifier(), DecisionTreeRegressor()):
        np.testing.assert_array_equal(round_trip(model.fit(X, y)).predict(X), y)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("class_weight", {0: 1, "0": 2.0, True: 0.5, np.int64(7): np.float32(3), np.str_(""): 1}),
        ("class_weight", [{Decimal("1.5"): 1}, {b"a": 2}]),
        ("ccp_alpha", float("inf")),
        ("min_samples_leaf", 1.0),
        ("categorical_features", np.array([True, False])),
        ("categorical_features", range(2)),
        ("monotonic_cst", (1, -1)),
        ("cv", [(np.array([0, 1]), np.array([2], np.int32)), ([2], [0, 1])]),
        ("cv", ShuffleSplit(3, test_size=0.3, random_state=1)),
        ("cv", RepeatedKFold(n_splits=3, n_repeats=2)),
        ("cv", TimeSeriesSplit(gap=2)),
        ("cv", PredefinedSplit([0, 1, -1])),
        ("scoring", make_scorer(f1_score, greater_is_better=False, average="macro")),
        ("device", "gpu"),
    ],
)
@pytest.mark.filterwarnings("error")
def test_parameters_keep_their_type(round_trip, name, value):
    assert repr(round_trip(stump(**{name: value})).get_params()[name]) == repr(value)


def test_every_known_splitter_can_be_described():
    needed = {"PredefinedSplit": [[0, 1]], "LeavePOut": [2], "LeavePGroupsOut": [2]}
    for name, kind in objects._SPLITTERS.items():
        splitter = kind(*needed.get(name, []))
        tag, description = objects.describe(splitter)
        assert repr(objects.BUILDERS[tag](description)) == repr(splitter)


def test_a_random_state_continues_where_it_was(round_trip):
    random = np.random.RandomState(5)
    random.normal()
    again = round_trip(stump(random_state=random)).random_state
    assert again.normal(size=3).tolist() == random.normal(size=3).tolist()


def test_names_given_as_an_index_are_kept(round_trip):
    again = round_trip(stump(categorical_features=pd.Index(["a", "b"])))
    assert list(again.categorical_features) == ["a", "b"]


def own_score(estimator, X, y):
    return 0.0


def test_a_parameter_that_is_code_is_pickled_but_saved_with_a_warning(path):
    model = stump(scoring=own_score)
    assert pickle.loads(pickle.dumps(model)).scoring is own_score
    with pytest.warns(UserWarning, match="scoring is not saved"):
        model.save(path)
    assert load(path).scoring is None
    assert load(path).predict(X).tolist() == Y.tolist()


def test_a_scorer_whose_private_names_change_costs_only_itself(path):
    scorer = make_scorer(f1_score)
    scorer._direction = vars(scorer).pop("_sign")
    model = stump(scoring=scorer)
    assert pickle.loads(pickle.dumps(model)).scoring._direction == 1
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(type(scorer), "__repr__", lambda _: "a scorer")
        with pytest.warns(UserWarning, match="scoring is not saved"):
            model.save(path)
    assert load(path).predict(X).tolist() == Y.tolist()


def test_a_path_keeps_its_score_its_choice_and_its_infinities(round_trip):
    model = copy.copy(fitted("cart"))
    alphas = np.append(model.cv_path_.ccp_alphas[:-1], np.inf)
    model.cv_path_ = dataclasses.replace(model.cv_path_, ccp_alphas=alphas, scoring="f1", chosen=1)
    model.ccp_alpha_ = np.inf
    again = round_trip(model)
    assert (again.cv_path_.scoring, again.cv_path_.chosen, again.ccp_alpha_) == ("f1", 1, np.inf)
    assert_same_arrays(model.cv_path_, again.cv_path_)


def test_devices_survive_saving_cloning_and_copying(round_trip):
    first, *others = jax.devices("cpu")
    for device in (first, others):
        for duplicate in (round_trip, clone, copy.copy, copy.deepcopy):
            assert duplicate(stump(device=device)).device == device


def test_a_model_from_an_absent_device_predicts_but_is_not_refitted_elsewhere(
    round_trip, monkeypatch
):
    model, describe = stump(device=jax.devices("cpu")[0]), objects.describe
    monkeypatch.setattr(objects, "describe", lambda v: describe(v) and ("device", ["tpu", 0]))
    again = round_trip(model)
    assert again.predict(X).tolist() == Y.tolist()
    with pytest.raises(ValueError, match="'tpu' is not available"):
        again.fit(X, Y)


@pytest.mark.slow
def test_a_model_predicts_in_a_process_without_its_device():
    model = DecisionTreeClassifier(device=jax.devices("cpu")[3]).fit(X, Y)
    code = "import pickle, sys; print(pickle.load(sys.stdin.buffer).predict([[0.], [4.]]))"
    child = subprocess.run(
        [sys.executable, "-c", code], input=pickle.dumps(model), capture_output=True, check=True
    )
    assert child.stdout.strip() == b"[0 1]"


def test_a_pickle_names_one_fixed_function_of_ours():
    named = set()

    class Recorder(pickle.Unpickler):
        def find_class(self, module, name):
            named.add((module, name))
            return super().find_class(module, name)

    Recorder(io.BytesIO(pickle.dumps(fitted("cart")))).load()
    outside_numpy = {item for item in named if not item[0].startswith("numpy")}
    assert outside_numpy == {("jaxtree._estimators.saving", "new_estimator")}


@pytest.mark.parametrize("name", NAMES)
def test_an_unfitted_estimator_pickles_but_is_not_saved(path, name):
    estimator = saved_models.estimators()[name]
    again = pickle.loads(pickle.dumps(estimator))
    assert repr(again) == repr(estimator)
    with pytest.raises(NotFittedError):
        again.save(path)
    assert not path.exists()


class Shallow(DecisionTreeClassifier):
    def __init__(self, *, note):
        super().__init__(max_depth=1)
        self.note = note


def test_a_subclass_pickles_as_itself_and_saves_as_its_base(path):
    model = Shallow(note="mine").fit(X, Y)
    again = pickle.loads(pickle.dumps(model))
    assert (type(again), again.note, again.max_depth) == (Shallow, "mine", 1)
    model.save(path)
    assert repr(load(path)) == "DecisionTreeClassifier(max_depth=1)"


def test_pickles_keep_what_scikit_learn_adds():
    with sklearn.config_context(enable_metadata_routing=True):
        model = DecisionTreeClassifier().set_fit_request(sample_weight="w")
        for again in (pickle.loads(pickle.dumps(model)), clone(model)):
            assert again.get_metadata_routing().fit.requests["sample_weight"] == "w"


def test_joblib_may_map_the_arrays_from_disk(path):
    joblib.dump(fitted("c45"), path)
    again = joblib.load(path, mmap_mode="r")
    assert saved_models.behaviour(again) == saved_models.behaviour(fitted("c45"))


@pytest.mark.slow
def test_depth_1499_comes_back(round_trip):
    model, table = chain_model()
    again = round_trip(model)
    assert again.get_depth() == 1499
    assert again.predict(table).tolist() == (np.arange(1500) % 2).tolist()


def test_equal_models_give_equal_files(path, tmp_path):
    fitted("cart").save(path)
    load(path).save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == path.read_bytes()


@pytest.mark.parametrize("failure", [OSError("disk full"), KeyboardInterrupt()], ids=repr)
def test_a_failed_save_leaves_the_old_file_and_nothing_else(path, monkeypatch, failure):
    path.write_bytes(b"old")

    def fail(*_, **__):
        raise failure

    monkeypatch.setattr(np.lib.format, "write_array", fail)
    with pytest.raises(type(failure)):
        stump().save(path)
    assert os.listdir(path.parent) == [path.name]
    assert path.read_bytes() == b"old"


def test_the_folder_is_synced_once_it_holds_the_new_file(path, monkeypatch):
    synced = []
    monkeypatch.setattr(os, "fsync", lambda fd: synced.append((os.fstat(fd).st_ino, path.exists())))
    stump().save(path)
    assert synced == [(path.stat().st_ino, False), (path.parent.stat().st_ino, True)]


def test_saving_keeps_a_link_and_the_permissions(path, tmp_path):
    path.touch(0o600)
    (link := tmp_path / "latest").symlink_to(path)
    stump().save(link)
    assert link.is_symlink()
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert load(path).get_n_leaves() == 3


def test_an_absent_folder_is_named_as_the_user_gave_it(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent/model"):
        stump().save(tmp_path / "absent" / "model")
