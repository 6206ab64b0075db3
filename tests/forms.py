"""Running the engine in its accelerator form wherever the tests run, and comparing trees."""

from contextlib import contextmanager
from dataclasses import fields
from unittest.mock import patch

import numpy as np

from jaxtree._grow import team
from jaxtree._kernels.accelerator import ACCELERATOR_SIZES, Accelerator


@contextmanager
def accelerator_form(form=Accelerator, sizes=ACCELERATOR_SIZES):
    with patch.object(team, "ops_for", lambda device, *_: form(device, sizes)):
        yield


def arrays_of(tree):
    held = {field.name: getattr(tree, field.name) for field in fields(tree)}
    return {name: value for name, value in held.items() if isinstance(value, np.ndarray)}


def assert_identical(tree, expected):
    """Bit for bit, in every array."""
    assert expected.node_count > 1
    for name, array in arrays_of(expected).items():
        np.testing.assert_array_equal(getattr(tree, name), array, err_msg=name)
