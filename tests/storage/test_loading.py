"""Files that `load` must refuse, quickly and with the cause."""

import io
import json
import pickle
import struct
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jaxtree import load
from jaxtree._predict import route
from jaxtree._storage.container import read_state, write_state
from jaxtree._storage.migrations import migrate
from tests.saved_models import FOLDER, estimators
from tests.support.export_tables import ordered_model

FILES = {name: (FOLDER / "version_1" / f"{name}.jaxtree").read_bytes() for name in estimators()}
GOOD = FILES["regressor"]


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("loading") / "model.jaxtree"


def state_of(name):
    return read_state(io.BytesIO(FILES[name]))


def rezipped(changes=None, compression=zipfile.ZIP_STORED):
    """The good file with some members replaced, and valid checksums."""
    result = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(GOOD)) as old, zipfile.ZipFile(result, "w", compression) as new:
        for name, data in ({n: old.read(n) for n in old.namelist()} | (changes or {})).items():
            new.writestr(name, data)
    return result.getvalue()


def array_header(descr, shape):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": descr, "fortran_order": False, "shape": shape}
    )
    return header.getvalue()


def claiming_gigabytes():
    data, entry = bytearray(GOOD), GOOD.index(b"PK\x01\x02")
    struct.pack_into("<II", data, entry + 20, 2**32 - 2, 2**32 - 2)
    return bytes(data)


def npz():
    np.savez(file := io.BytesIO(), x=[1])
    return file.getvalue()


BAD_FILES = {
    "empty": (b"", "not a zip"),
    "text": (b"a,b\n1,2\n", "not a zip"),
    "pickle": (pickle.dumps([1]), "not a zip"),
    "truncated": (GOOD[:-40], "not a zip"),
    "flipped": (GOOD.replace(b"colour", b"colous", 1), "Bad CRC"),
    "other arrays": (npz(), "'model.json' is absent"),
    "other document": (rezipped({"model.json": '{"format": "other"}'}), "another format"),
    "nested document": (rezipped({"model.json": "[" * 200_000}), "damaged"),
    "compressed": (rezipped(compression=zipfile.ZIP_DEFLATED), "compressed"),
    "huge member": (claiming_gigabytes(), "more bytes than it has"),
    "huge array": (rezipped({"arrays/0.npy": array_header("<i8", (2**40,))}), "claims the shape"),
    "objects": (rezipped({"arrays/0.npy": array_header("|O", (1,)) + bytes(8)}), "plain values"),
}


@pytest.mark.parametrize("name", BAD_FILES)
def test_a_bad_file_is_refused(path, name):
    data, cause = BAD_FILES[name]
    path.write_bytes(data)
    with pytest.raises(ValueError, match=cause) as caught:
        load(path)
    assert "model.jaxtree' is not a jaxtree model, or is damaged" in str(caught.value)


def test_an_absent_file_is_not_called_damaged(tmp_path):
    with pytest.raises(FileNotFoundError):
        load(tmp_path / "absent")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"version": 9, "tree": "of another layout"}, "format version 9.*Upgrade jaxtree"),
        ({"estimator": "os.system"}, "'os.system' is absent or unknown"),
        ({"estimator": "DecisionTreeClassifier"}, "no tree of a DecisionTreeClassifier"),
        ({"tree": None}, "no tree"),
        ({"parameters": {"predict": 1}}, "does not know.*predict"),
        ({"parameters": {"cv": {"type": "splitter", "value": ["check_cv", []]}}}, "check_cv"),
        (
            {"parameters": {"cv": {"type": "set", "value": {"type": "range", "value": [10**15]}}}},
            "not a list",
        ),
    ],
)
def test_a_wrong_document_is_refused(path, change, cause):
    write_state(path, state_of("regressor") | change)
    with pytest.raises(ValueError, match=cause):
        load(path)


def test_a_parameter_that_the_file_lacks_takes_its_default(path):
    state = migrate(state_of("regressor"))
    write_state(path, state | {"parameters": {"max_depth": 4}})
    assert repr(load(path)) == "DecisionTreeRegressor(max_depth=4)"


@pytest.mark.parametrize(
    ("array", "index", "value", "cause"),
    [
        ("parent", 0, 1, "root has a parent"),
        ("parent", 1, 2, "cycle"),
        ("parent", 2, 2, "cycle"),
        ("parent", 1, -5, "out of range"),
        ("parent", -1, 1, "depth-first"),
        ("feature", 0, 7, "column is out of range"),
        ("feature", -1, 0, "a leaf has a split"),
        ("threshold", 0, 1.5, "threshold does not suit"),
        ("missing_branch", 0, 2, "missing values is out of range"),
        ("missing_branch", 0, -2, "missing values is out of range"),
        ("unseen_branch", 0, 2, "unseen values is out of range"),
        ("category_node", -1, 10**9, "node is out of range"),
        ("category_code", 0, 99, "category is out of range"),
        ("category_code", 1, 0, "not in order"),
        ("category_branch", 0, 2, "branch is out of range"),
        ("rows", 1, 0, "no rows"),
        ("weight", 1, np.nan, "weight"),
        ("value", 1, np.nan, "no number"),
    ],
)
def test_a_broken_tree_is_refused_in_files_and_pickles(path, array, index, value, cause):
    state = state_of("regressor")
    state["tree"][array][index] = value
    write_state(path, state)
    with pytest.raises(ValueError, match=cause):
        load(path)
    with pytest.raises(ValueError, match=cause):
        estimators()["regressor"].__setstate__(state)


@pytest.mark.parametrize(
    ("keys", "value", "cause"),
    [
        (("tree", "saw_missing"), np.zeros(2, bool), "differ in shape"),
        (("tree", "saw_missing"), np.zeros(5), "'saw_missing' is not"),
        (("tree", "saw_missing"), np.ones(5, bool), "a leaf has a split"),
        (("tree", "columns", 0, "levels"), ["S"], "names no level"),
        (("tree", "columns", 0, "levels"), ["S"] * 5, "wrong levels"),
        (("tree", "columns", 0, "category_rows"), [1], "wrong counts"),
    ],
)
def test_what_version_2_adds_is_checked(path, keys, value, cause):
    state = place = read_state(io.BytesIO(saved(ordered_model("cart")[0], path)))
    for key in keys[:-1]:
        place = place[key]
    place[keys[-1]] = value
    write_state(path, state)
    with pytest.raises(ValueError, match=cause):
        load(path)


@pytest.mark.parametrize("chosen", [-1, 99, 0.5])
def test_a_choice_off_the_path_is_refused(path, chosen):
    state = state_of("cart")
    state["cv_path"]["chosen"] = chosen
    write_state(path, state)
    with pytest.raises(ValueError, match="not on the pruning path"):
        load(path)


def loads_or_refuses(path):
    """Any other exception fails the test. Returns the model, if there is one."""
    try:
        return load(path)
    except ValueError as error:
        assert "damaged" in str(error) or "Upgrade" in str(error)
        return None


def assert_routes_rows(tree):
    rows = np.repeat([[0.0], [-1.0], [np.nan]], tree.n_features, axis=1)
    assert (route.destinations(tree, rows)[1] < tree.node_count).all()


def load_bytes(data, path):
    path.write_bytes(data)
    return load(path)


def saved(model, path):
    model.save(path)
    return path.read_bytes()


MANY = settings(max_examples=max(150, settings().max_examples))


@MANY
@given(st.sampled_from(list(FILES)), st.randoms(use_true_random=True), st.booleans())
def test_changed_bytes_are_refused_or_harmless(path, name, random, cut):
    data = bytearray(FILES[name])
    for _ in range(random.randint(1, 3)):
        # Half of the changes fall on the ZIP directory, which has no checksum.
        data[-random.randint(1, random.choice([1200, len(data)]))] = random.randrange(256)
    if cut:
        start = random.randrange(len(data))
        del data[start : start + random.randint(1, 2000)]
    path.write_bytes(data)
    if (model := loads_or_refuses(path)) is not None:
        assert saved(model, path) == saved(load_bytes(FILES[name], path), path)


@MANY
@given(st.sampled_from(list(FILES)), st.data())
def test_changed_arrays_are_refused_or_still_a_tree(path, name, data):
    state = state_of(name)
    arrays = {k: v for k, v in state["tree"].items() if isinstance(v, np.ndarray) and v.size}
    key = data.draw(st.sampled_from(list(arrays)))
    if data.draw(st.integers(0, 9)):
        index = data.draw(st.integers(0, arrays[key].size - 1))
        arrays[key].flat[index] = data.draw(st.integers(-3, 12) | st.integers(-(2**63), 2**63 - 1))
    else:
        state["tree"][key] = arrays[key][:-1]
    write_state(path, state)
    if (model := loads_or_refuses(path)) is not None:
        assert_routes_rows(model.tree_)


def slots(node):
    """Every place in a JSON document, as its container and its key."""
    if isinstance(node, dict | list):
        for key in node if isinstance(node, dict) else range(len(node)):
            yield node, key
            yield from slots(node[key])


@MANY
@given(st.data(), st.sampled_from([None, True, -1, 10**30, 0.5, "", "x", [], [[]], {}]))
def test_a_changed_document_is_refused_or_still_a_tree(path, data, value):
    document = json.loads(zipfile.ZipFile(io.BytesIO(GOOD)).read("model.json"))
    places = list(slots(document))
    container, key = places[data.draw(st.integers(0, len(places) - 1))]
    container[key] = value
    path.write_bytes(rezipped({"model.json": json.dumps(document)}))
    if (model := loads_or_refuses(path)) is not None:
        assert_routes_rows(model.tree_)
