"""The table and the settings behind the models in `tests/models`.

Those files stand for what users have saved, so they are never rewritten. After raising the format
version, add a folder for it with `python -m tests.saved_models`.
"""

import json
import pickle
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold

from jaxtree import (
    C45Classifier,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ExtraTreesRegressor,
    ID3Classifier,
    RandomForestClassifier,
)
from jaxtree._storage.migrations import VERSION

FOLDER = Path(__file__).parent / "models"


def table(rows=60, start=0):
    """Every kind of column, by arithmetic alone, so that no library's release changes it."""
    i = np.arange(start, start + rows)
    X = pd.DataFrame(
        {
            "size": np.where(i % 11 == 0, np.nan, i * 7 % 20 / 4),
            "colour": [[None, "red", "grün", "blue", "red"][k % 5] for k in i],
            "floor": pd.Categorical(i * i % 7, ordered=True),
            "member": i % 4 == 0,
            "day": [date(2024, 1, 1) + timedelta(int(k * 5 % 13)) for k in i],
            "sent": pd.to_datetime(i * 3 % 17, unit="h", utc=True).tz_convert("Europe/Berlin"),
            "wait": pd.to_timedelta(i % 9, unit="min"),
        }
    )
    amount = 2.0 * (X["colour"] == "red") + (X["day"] > date(2024, 1, 7)) + (i % 19 == 0)
    return X, (amount + (X["size"] > 3)).to_numpy(float)


def estimators():
    return {
        "cart": DecisionTreeClassifier(pruning="cv", cv=KFold(3), class_weight={"low": 2.0}),
        "regressor": DecisionTreeRegressor(max_depth=4, random_state=3),
        "id3": ID3Classifier(max_depth=3, categorical_features=["colour", "floor"]),
        "c45": C45Classifier(confidence=0.3),
    }


def estimators_of(version):
    """With what later versions added."""
    ordered = DecisionTreeRegressor(max_depth=3, use_category_order=True)
    of_version_3 = {
        "costs": DecisionTreeClassifier(max_depth=2, misclassification_cost={"high": 4, "low": 1}),
        "edited": DecisionTreeRegressor(max_depth=3, monotonic_cst={"size": 1}),
        "forest": RandomForestClassifier(
            20, max_samples=30, oob_score=True, class_weight={"low": 2.0}
        ),
        "extra": ExtraTreesRegressor(3, max_depth=4, monotonic_cst={"size": 1}),
    }
    later = ({"ordered": ordered} if version >= 2 else {}) | (of_version_3 if version >= 3 else {})
    return estimators() | later


def fitted(name):
    X, amount = table()
    labels = {
        **dict.fromkeys(["cart", "costs", "forest"], np.where(amount > 2, "high", "low")),
        **dict.fromkeys(["regressor", "edited", "extra"], amount),
        "ordered": amount + X["floor"].astype(float),
        "id3": amount.astype(np.int32),
        "c45": amount > 1,
    }
    model = estimators_of(VERSION)[name].fit(X, labels[name])
    return model.edit(X, labels[name]).model() if name == "edited" else model


def last_tree(model):
    return getattr(model, "estimators_", [model])[-1]


def behaviour(model):
    X, _ = table(30, start=100)
    values = getattr(model, "predict_proba", model.predict)(X)
    return {
        "predictions": model.predict(X).tolist(),
        "nodes": model.apply(X).tolist(),
        "values": values.round(9).tolist(),
        "rows": last_tree(model).tree_.n_node_samples.tolist(),
        "importances": model.feature_importances_.round(9).tolist(),
        "alpha": getattr(model, "ccp_alpha_", None),
    } | ({"out_of_bag": round(model.oob_score_, 9)} if hasattr(model, "oob_score_") else {})


if __name__ == "__main__":
    folder = FOLDER / f"version_{VERSION}"
    folder.mkdir(parents=True)
    for name in estimators_of(VERSION):
        model = fitted(name)
        model.save(folder / f"{name}.jaxtree")
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(model, protocol=4))
        (folder / f"{name}.txt").write_text(last_tree(model).to_text() + "\n", "utf-8")
        (folder / f"{name}.json").write_text(json.dumps(behaviour(model)) + "\n")
