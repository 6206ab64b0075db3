"""Small real tables, with the trees that Weka and rpart grow on them.

They live outside the repository, in `../shared/reference`. A test that asks for one skips where
that folder is absent.
"""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

FOLDER = Path(__file__).resolve().parents[3] / "shared" / "reference"

TEXTBOOK = ("weather_nominal", "weather_numeric", "loan", "watermelon2", "watermelon3")
CLASSIFICATION = (
    *("iris", "pima_diabetes", "glass", "segment", "contact_lenses", "tic_tac_toe", "mushroom"),
    *("vote", "soybean", "credit_g", "labor", "penguins", *TEXTBOOK),
)
REGRESSION = ("cpu", "ozone")
# Only categories and nothing missing, which is all that Weka's Id3 takes.
ID3 = ("contact_lenses", "tic_tac_toe", "mushroom", "weather_nominal", "loan", "watermelon2")


class Reference(NamedTuple):
    # Numeric columns are float64 and categorical ones text; a missing cell is NaN.
    X: pd.DataFrame
    # Text labels, or float64 values.
    y: np.ndarray
    # The whole JSON file: "expected", "columns", and for the textbook tables "textbook".
    facts: dict


def load_reference(name):
    if not FOLDER.is_dir():
        pytest.skip("the reference tables are absent (../shared/reference)")
    facts = json.loads((FOLDER / f"{name}.json").read_text(encoding="utf-8"))
    cells = pd.read_csv(FOLDER / f"{name}.csv", dtype=str, keep_default_na=False, na_values=[""])
    target = cells.pop(facts["target"])
    numeric = {column: float for column, kind in facts["columns"].items() if kind == "numeric"}
    y = target.to_numpy(float if facts["task"] == "regression" else str)
    return Reference(cells.astype(numeric), y, facts)
