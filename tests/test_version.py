"""The package's version."""

import tomllib
from pathlib import Path

import jaxtree


def test_the_version_is_the_distributions():
    settings = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())
    assert jaxtree.__version__ == settings["project"]["version"]
