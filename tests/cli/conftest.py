"""Commands that run in a temporary folder."""

import pytest

from tests.cli import running
from tests.cli.running import as_text, people, training, write


@pytest.fixture
def file(tmp_path):
    return lambda content, name="data.csv": write(tmp_path / name, content)


@pytest.fixture
def run(capsys, tmp_path, monkeypatch, file):
    """In a folder that holds people.csv."""
    monkeypatch.chdir(tmp_path)
    file(as_text(people()), "people.csv")
    return lambda *arguments: running.run(capsys, *arguments)


@pytest.fixture
def fit(run, file):
    """Fits the model `m` to a text, or to people.csv."""

    def fit(*options, text=None):
        data = file(text, "train.csv") if text else "people.csv"
        return run("fit", data, "--target", "label", "-o", "m", *options)

    return fit


@pytest.fixture
def predict(run, file):
    return lambda text, *options: run("predict", "m", file(text, "new.csv"), *options)


@pytest.fixture
def column(file):
    """Reads cells as the one column beside a target."""

    def read(cells, *options, delimiter="\t"):
        text = as_text([[cell, "a"] for cell in cells], ["x", "label"], delimiter)
        return training(file(text), *options).X["x"].to_pylist()

    return read
