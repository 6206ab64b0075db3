"""The memory check covers what a fit takes."""

from unittest.mock import patch

import jax
import numpy as np
import pytest
from sklearn.base import clone

from benchmarks.absent_gpu import workspace_bytes
from jaxtree import C45Classifier, DecisionTreeClassifier, DecisionTreeRegressor
from jaxtree._data.limits import MAX_ROWS
from jaxtree._grow.jax_backend import capacities, table
from jaxtree._grow.jax_backend.memory import check_entries
from jaxtree._grow.jax_backend.programs import Programs
from tests.tables import MIXED, make_table


def refused_bytes(model, X, y):
    """What the check asks for. Nothing is compiled or placed."""

    def refuse(_, needed):
        raise MemoryError(needed)

    with patch.object(table, "check_free", refuse), pytest.raises(MemoryError) as refusal:
        model.fit(X, y)
    return refusal.value.args[0]


def test_a_table_that_cannot_fit_is_refused_with_its_size_and_the_ways_out(monkeypatch):
    full = {"bytes_limit": 2**30, "bytes_in_use": 2**30 - 1000}
    monkeypatch.setattr(type(jax.devices()[0]), "memory_stats", lambda _: full)
    with pytest.raises(MemoryError, match=r"needs [\d.]+ GiB .* Pass device='cpu'"):
        DecisionTreeClassifier(backend="jax").fit(*make_table(0, 1000))


def peak_bytes(model, X, y, weights=None):
    """By device: the most that live arrays and a running program's temporaries came to."""
    before, peaks, run = {id(array): array for array in jax.live_arrays()}, {}, Programs.run

    def measured(programs, planned):
        new = [array for array in jax.live_arrays() if id(array) not in before]
        for device in jax.devices(programs.device.platform):
            held = sum(array.nbytes for array in new if device in array.devices())
            if device == programs.device:
                held += workspace_bytes(programs._program(planned).result())
            peaks[device] = max(peaks.get(device, 0), held)
        return run(programs, planned)

    with patch.object(Programs, "run", measured):
        model.fit(X, y, weights)
    return peaks


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "options"),
    [
        (DecisionTreeClassifier(min_samples_leaf=3), {"target": 3, "weights": "whole"}),
        (DecisionTreeClassifier(), {"target": 60, "dtype": np.float32}),
        (DecisionTreeRegressor(), {"target": "real", "weights": "fractional"}),
        (C45Classifier(), {"target": 3, "weights": "whole"}),
    ],
    ids=["cart", "many classes", "regressor", "c45"],
)
def test_a_fit_takes_no_more_than_was_checked_and_only_on_its_device(model, options):
    device = jax.devices()[0]
    model = clone(model).set_params(max_depth=7, backend="jax", device=device)
    with patch.object(table, "check_free") as check:
        peaks = peak_bytes(model, *make_table(0, 2100, MIXED, missing=0.1, **options))
    assert 0 < peaks.pop(device) <= check.call_args.args[1]
    assert not any(peaks.values())


def test_the_check_grows_with_the_classes():
    X = np.zeros((4000, 64), np.float32)
    X[0, 0] = np.nan
    model = DecisionTreeClassifier(backend="jax")
    few, many = (refused_bytes(model, X, np.arange(4000) % count) for count in (2, 1000))
    # At least one node's histograms of 64 bins, for the root and its two children.
    assert many > few + 3 * 64 * 64 * 1000 * 4


def test_padding_wastes_little_and_never_passes_32_bits():
    for n_rows in (10**6, 2**24 + 1, 10**8, 2**31 - 2**27 + 1, MAX_ROWS):
        assert n_rows <= capacities.padded_rows(n_rows, 32) <= min(n_rows * 9 / 8, 2**31 - 1)


def test_more_entries_than_32_bits_count_are_refused():
    check_entries(MAX_ROWS)
    with pytest.raises(ValueError, match="fewer folds"):
        check_entries(2**31)
