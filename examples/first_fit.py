"""A first fit in a new process, beside scikit-learn's. It needs nothing but jaxtree itself."""

import timeit
from functools import partial

import sklearn.tree
from sklearn.datasets import make_classification

import jaxtree

X, y = make_classification(30_000, 16, random_state=0)
for library in (jaxtree, sklearn.tree):
    model = library.DecisionTreeClassifier(max_depth=8)
    seconds = timeit.timeit(partial(model.fit, X, y), number=1)
    print(f"{library.__name__}: {seconds:.3f} s, accuracy {model.score(X, y):.4f}")
