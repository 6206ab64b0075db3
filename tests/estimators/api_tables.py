"""The tables of parameters and attributes in docs/api.md. Running this module rewrites them."""

import inspect
import re
from collections import defaultdict
from pathlib import Path

from jaxtree import C45Classifier, DecisionTreeClassifier, DecisionTreeRegressor, ID3Classifier
from jaxtree._estimators.parameters.allowed import describe
from jaxtree._estimators.parameters.attributes import ATTRIBUTES
from jaxtree._estimators.parameters.docstrings import literal

PAGE = Path(__file__).resolve().parents[2] / "docs" / "api.md"
NAMES = {
    DecisionTreeClassifier: "CART classifier",
    DecisionTreeRegressor: "regressor",
    ID3Classifier: "ID3",
    C45Classifier: "C4.5",
}
GROUPS = {
    "CART classifier, regressor, ID3, C4.5": "all",
    "CART classifier, ID3, C4.5": "classifiers",
    "CART classifier, regressor, ID3": "CART, ID3",
    "CART classifier, regressor": "CART",
}


def parameter_rows():
    owners = defaultdict(lambda: defaultdict(list))
    for kind, owner in NAMES.items():
        for name, argument in inspect.signature(kind).parameters.items():
            allowed, meaning = kind._parameters[name]
            owners[name][literal(argument.default), describe(allowed), meaning].append(owner)
    for name, variants in owners.items():
        for (default, values, meaning), some in variants.items():
            of = ", ".join(some)
            yield f"`{name}={default}`", GROUPS.get(of, of), values, meaning


def with_current_tables(text):
    tables = {
        "| parameter | of | values | meaning |": parameter_rows(),
        "| attribute | type | meaning |": [(f"`{n}`", *facts) for n, facts in ATTRIBUTES.items()],
    }
    for header, rows in tables.items():
        old = re.search(rf"{re.escape(header)}\n\|.*\n((?:\|.*\n)*)", text)
        new = "".join(f"| {' | '.join(row)} |\n" for row in rows)
        text = text[: old.start(1)] + new + text[old.end(1) :]
    return text


if __name__ == "__main__":
    PAGE.write_text(with_current_tables(PAGE.read_text("utf-8")), "utf-8")
