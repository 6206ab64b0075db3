"""One tree from each library. Making a learner imports its library; `fit` includes any binning.

`settings` are jaxtree's parameters, of which the peers take those that they have.
"""

import os

import numpy as np

THREADS = len(os.sched_getaffinity(0))


class Jaxtree:
    def __init__(self, regression, settings):
        import jaxtree

        kind = jaxtree.DecisionTreeRegressor if regression else jaxtree.DecisionTreeClassifier
        self.model = kind(**settings)

    def fit(self, X, y, weights):
        self.model.fit(X, y, weights)

    def predict(self, X):
        return self.model.predict(X)

    def n_leaves(self):
        return int(self.model.get_n_leaves())


class C45(Jaxtree):
    def __init__(self, regression, settings):
        import jaxtree

        self.model = jaxtree.C45Classifier(**settings)


class ScikitLearn(Jaxtree):
    """It gets categories as their codes, which is an easier task than finding subsets."""

    def __init__(self, regression, settings):
        from sklearn import tree

        kind = tree.DecisionTreeRegressor if regression else tree.DecisionTreeClassifier
        shared = {key: settings[key] for key in settings.keys() & kind().get_params().keys()}
        # It cannot look ahead, so its greedy tree is the peer of that search.
        self.model = kind(random_state=0, **shared | {"splitter": "best"})

    def fit(self, X, y, weights):
        super().fit(self._codes(X), y, weights)

    def predict(self, X):
        return super().predict(self._codes(X))

    @staticmethod
    def _codes(X):
        if not hasattr(X, "columns"):
            return X
        return X.assign(**{name: X[name].cat.codes for name in X.select_dtypes("category")})


class Ydf:
    def __init__(self, regression, settings):
        import ydf

        ydf.verbose(0)
        depth = settings.get("max_depth")
        self.regression = regression
        self.learner = ydf.CartLearner(
            label="y",
            task=ydf.Task.REGRESSION if regression else ydf.Task.CLASSIFICATION,
            # YDF counts the root as a level.
            max_depth=-1 if depth is None else depth + 1,
            validation_ratio=0.0,
            min_examples=1,
            num_threads=THREADS,
        )

    def fit(self, X, y, weights):
        self.model = self.learner.train(self._columns(X) | {"y": y})

    def predict(self, X):
        values = self.model.predict(self._columns(X))
        if self.regression:
            return values
        return np.array(self.model.label_classes(), int)[best_class(values)]

    def n_leaves(self):
        return (self.model.num_nodes() + 1) // 2

    @staticmethod
    def _columns(X):
        if isinstance(X, np.ndarray):
            return {f"x{index}": column for index, column in enumerate(X.T)}
        text = X.select_dtypes("category")
        numbers = {name: X[name].to_numpy() for name in X if name not in text}
        return numbers | {name: X[name].astype(object).fillna("").to_numpy("S") for name in text}


class LightGbm:
    """Squared error on 0 and 1 ranks splits as Gini does. It has no tree for more classes."""

    def __init__(self, regression, settings):
        import lightgbm

        self.library, self.regression = lightgbm, regression
        self.parameters = {
            "objective": "regression",
            "learning_rate": 1,
            "max_depth": settings["max_depth"],
            "num_leaves": 2 ** settings["max_depth"],
            "min_data_in_leaf": 1,
            "min_sum_hessian_in_leaf": 0,
            "cat_l2": 0,
            "num_threads": THREADS,
            "verbose": -1,
        }

    def fit(self, X, y, weights):
        self.model = self.library.train(self.parameters, self.library.Dataset(X, y), 1)

    def predict(self, X):
        values = self.model.predict(X, num_threads=THREADS)
        return values if self.regression else best_class(values)

    def n_leaves(self):
        return self.model.dump_model()["tree_info"][0]["num_leaves"]


class XGBoost:
    """Squared error, as for LightGBM."""

    def __init__(self, regression, settings):
        import xgboost

        self.library, self.regression = xgboost, regression
        self.parameters = {
            "tree_method": "hist",
            "eta": 1,
            "lambda": 0,
            "min_child_weight": 1,
            "max_depth": settings.get("max_depth") or 0,
            "nthread": THREADS,
            "device": settings.get("device", "cpu"),
        }

    def fit(self, X, y, weights):
        data = self.library.QuantileDMatrix(X, y, enable_categorical=True, nthread=THREADS)
        self.model = self.library.train(self.parameters, data, 1)

    def predict(self, X):
        values = self.model.inplace_predict(X)
        return values if self.regression else best_class(values)

    def n_leaves(self):
        return self.model.get_dump()[0].count("leaf=")


def best_class(shares):
    return (shares > 0.5).view(np.int8) if shares.ndim == 1 else shares.argmax(1)


LEARNERS = {
    "jaxtree": Jaxtree,
    "jaxtree-c45": C45,
    "scikit-learn": ScikitLearn,
    "ydf": Ydf,
    "lightgbm": LightGbm,
    "xgboost": XGBoost,
}
