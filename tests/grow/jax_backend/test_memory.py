"""The memory check covers what a fit takes."""

from functools import cache
from unittest.mock import patch

import jax
import numpy as np
import pytest

from benchmarks.absent_gpu import workspace_bytes
from benchmarks.recording import recorded
from jaxtree import DecisionTreeClassifier
from jaxtree._data.limits import MAX_ROWS
from jaxtree._grow.jax_backend import capacities, opening
from jaxtree._grow.jax_backend.memory import check_entries
from jaxtree._grow.jax_backend.programs import Programs, settings
from tests.grow.jax_backend.released import KINDS, on_jax
from tests.support.tables import make_table


def test_a_table_that_cannot_fit_is_refused_with_its_size_and_the_ways_out(monkeypatch):
    full = {"bytes_limit": 2**30, "bytes_in_use": 2**30 - 1000}
    monkeypatch.setattr(type(jax.devices()[0]), "memory_stats", lambda _: full)
    with pytest.raises(MemoryError, match=r"needs [\d.]+ GiB .* Pass device='cpu'"):
        DecisionTreeClassifier(backend="jax").fit(*make_table(0, 1000))


def peak_bytes(fit):
    """By device: the most that live arrays and a running program's temporaries came to."""
    before, peaks, run = {id(array): array for array in jax.live_arrays()}, {}, Programs.run
    workspace = cache(workspace_bytes)

    def measured(programs, planned):
        new = [array for array in jax.live_arrays() if id(array) not in before]
        for device in jax.devices(programs.device.platform):
            held = sum(array.nbytes for array in new if device in array.devices())
            if device == programs.device:
                held += workspace(programs._program(planned).result())
            peaks[device] = max(peaks.get(device, 0), held)
        return run(programs, planned)

    with patch.object(Programs, "run", measured):
        fit()
    return peaks


@pytest.mark.slow
@pytest.mark.parametrize("name", KINDS)
def test_a_fit_takes_no_more_than_was_checked_and_only_on_its_device(name):
    with patch.object(opening, "check_free") as check:
        peaks = peak_bytes(lambda: on_jax(name, max_depth=5))
    assert 0 < peaks.pop(jax.devices()[0]) <= check.call_args.args[1]
    assert not any(peaks.values())


@pytest.mark.slow
def test_the_check_covers_the_scan_of_a_wide_table_with_a_gap_and_1000_classes():
    X = np.zeros((4000, 1024), np.float32)
    X[:, 0] = np.nan
    model = DecisionTreeClassifier(backend="jax", device=jax.devices()[0])
    with (
        patch.object(Programs, "prepare", lambda *_: None),
        patch.object(opening, "place", side_effect=InterruptedError),
        recorded() as recording,
        pytest.raises(InterruptedError),
    ):
        model.fit(X, np.arange(4000) % 1000)
    scan = next(program for program in recording.prepared if program.name == "scan")
    with settings():
        compiled = scan.trace(None).lower().compile()
    assert 2**20 < workspace_bytes(compiled) <= recording.allowed_bytes < 2**30


def test_padding_wastes_little_and_never_passes_32_bits():
    for n_rows in (10**6, 2**24 + 1, 10**8, 2**31 - 2**27 + 1, MAX_ROWS):
        assert n_rows <= capacities.padded_rows(n_rows, 32) <= min(n_rows * 9 / 8, 2**31 - 1)


def test_more_entries_than_32_bits_count_are_refused():
    check_entries(MAX_ROWS)
    with pytest.raises(ValueError, match="fewer folds"):
        check_entries(2**31)
