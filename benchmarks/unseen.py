"""Greedy growth beside looking ahead, on real tables that played no part in tuning the search."""

import numpy as np
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split

from benchmarks.sources import Source
from jaxtree import DecisionTreeClassifier

# The list was fixed before any figure was seen.
SOURCES = [
    Source("AER/HealthInsurance", "insurance"),
    Source("AER/HMDA", "deny"),
    Source("carData/Chile", "vote"),
    Source("carData/TitanicSurvival", "survived"),
    Source("carData/Wells", "switch"),
    Source("DAAG/spam7", "yesno"),
    Source("ISLR/OJ", "Purchase"),
    Source("modeldata/cells", "class", dropped="case"),
    Source("modeldata/hpc_data", "class"),
    Source("modeldata/mlc_churn", "churn"),
    Source("modeldata/wa_churn", "churn"),
    Source("openintro/email", "spam", dropped="time"),
]
N_SPLITS = 3
SIZES = (8, 16, 32)
LEARNERS = {
    "greedy": {},
    "lookahead": {"splitter": "lookahead"},
    'lookahead, `"error"`': {"splitter": "lookahead", "ccp_cost": "error"},
}


def scores(parameters, X, y):
    """Held-out accuracy and AUC, and the leaves, as means over the splits."""
    found = []
    for seed in range(N_SPLITS):
        X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=seed)
        model = DecisionTreeClassifier(random_state=0, **parameters).fit(X_train, y_train)
        auc = roc_auc_score(y_test[:, None] == model.classes_, model.predict_proba(X_test))
        found.append((model.score(X_test, y_test), auc, model.get_n_leaves()))
    return np.mean(found, 0)


def main():
    tables = [source.load() for source in SOURCES]
    print("| `max_leaf_nodes` | learner | leaves | accuracy | AUC | more accurate than greedy |")
    print("|--:|---|--:|--:|--:|--:|")
    for size in SIZES:
        found = {}
        for learner, parameters in LEARNERS.items():
            limited = parameters | {"max_leaf_nodes": size}
            own = found[learner] = np.array([scores(limited, *table) for table in tables])
            accuracy, auc, leaves = own.mean(0)
            wins = (own[:, 0] > found["greedy"][:, 0]).sum()
            ahead = "" if learner == "greedy" else f"{wins} of {len(tables)}"
            cells = f"{leaves:.1f} | {accuracy:.3f} | {auc:.3f} | {ahead}"
            print(f"| {size} | {learner} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
