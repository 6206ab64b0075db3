"""The tables of parameters and attributes in the manual. Running this module rewrites them."""

import inspect
import re
from collections import defaultdict
from pathlib import Path

from jaxtree import C45Classifier, DecisionTreeClassifier, DecisionTreeRegressor, ID3Classifier
from jaxtree._estimators.parameters.allowed import describe
from jaxtree._estimators.parameters.docstrings import literal
from tests.forests.helpers import FORESTS

DOCS = Path(__file__).resolve().parents[2] / "docs"
NAMES = {
    DecisionTreeClassifier: "CART classifier",
    DecisionTreeRegressor: "regressor",
    ID3Classifier: "ID3",
    C45Classifier: "C4.5",
}
FOREST_NAMES = {kind: kind.__name__ for kind in FORESTS}
PAGES = {DOCS / "api.md": NAMES, DOCS / "forests.md": FOREST_NAMES}
GROUPS = {
    ", ".join(FOREST_NAMES.values()): "all",
    "RandomForestClassifier, ExtraTreesClassifier": "classifiers",
    "RandomForestRegressor, ExtraTreesRegressor": "regressors",
    "RandomForestClassifier, RandomForestRegressor": "random forests",
    "ExtraTreesClassifier, ExtraTreesRegressor": "extra trees",
    "CART classifier, regressor, ID3, C4.5": "all",
    "CART classifier, ID3, C4.5": "classifiers",
    "CART classifier, regressor, ID3": "CART, ID3",
    "CART classifier, regressor": "CART",
}


def parameter_rows(names):
    owners = defaultdict(lambda: defaultdict(list))
    for kind, owner in names.items():
        for name, argument in inspect.signature(kind).parameters.items():
            allowed, meaning = kind._parameters[name]
            owners[name][literal(argument.default), describe(allowed), meaning].append(owner)
    for name, variants in owners.items():
        for (default, values, meaning), some in variants.items():
            of = ", ".join(some)
            yield f"`{name}={default}`", GROUPS.get(of, of), values, meaning


def with_current_tables(text, names):
    attributes = {name: facts for kind in names for name, facts in kind._attributes.items()}
    tables = {
        "| parameter | of | values | meaning |": parameter_rows(names),
        "| attribute | type | meaning |": [(f"`{n}`", *facts) for n, facts in attributes.items()],
    }
    for header, rows in tables.items():
        old = re.search(rf"{re.escape(header)}\n\|.*\n((?:\|.*\n)*)", text)
        new = "".join(f"| {' | '.join(row)} |\n" for row in rows)
        text = text[: old.start(1)] + new + text[old.end(1) :]
    return text


if __name__ == "__main__":
    for page, names in PAGES.items():
        page.write_text(with_current_tables(page.read_text("utf-8"), names), "utf-8")
