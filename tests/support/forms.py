"""Comparing trees bit for bit."""

from dataclasses import fields

import numpy as np


def arrays_of(tree):
    held = {field.name: getattr(tree, field.name) for field in fields(tree)}
    return {name: value for name, value in held.items() if isinstance(value, np.ndarray)}


def assert_identical(tree, expected):
    assert expected.node_count > 1
    for name, array in arrays_of(expected).items():
        np.testing.assert_array_equal(getattr(tree, name), array, err_msg=name)
