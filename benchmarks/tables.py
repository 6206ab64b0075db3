"""The tables that the cases fit, each made once and then read from disk."""

import gzip
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import joblib
import numpy as np
from scipy import sparse
from sklearn.datasets import make_classification, make_friedman1

CACHE = Path(__file__).resolve().parents[1] / ".cache" / "benchmarks"
FASHION_MNIST = Path("/usr/share/datasets/fashion-mnist")


class Table(NamedTuple):
    X: Any
    # Class indices, or float64 values.
    y: np.ndarray
    X_test: Any
    y_test: np.ndarray
    weights: np.ndarray | None = None

    @property
    def regression(self):
        return self.y.dtype.kind == "f"


def load(name, n_rows):
    """`n_rows` training rows of the named table, and a tenth as many more that are held out."""
    path = CACHE / f"{name}-{n_rows}.joblib"
    if not path.exists():
        X, y = MAKERS[name](n_rows + n_rows // 10)
        weights = np.random.default_rng(0).lognormal(size=n_rows) if "weighted" in name else None
        CACHE.mkdir(parents=True, exist_ok=True)
        table = Table(X[:n_rows], y[:n_rows], X[n_rows:], y[n_rows:], weights)
        joblib.dump(table, partial_file := path.with_suffix(".part"))
        partial_file.replace(path)
    return joblib.load(path)


def clusters(n_rows, n_columns=28):
    X, y = make_classification(
        n_rows,
        n_columns,
        n_informative=14,
        n_redundant=4,
        n_clusters_per_class=8,
        flip_y=0.05,
        random_state=0,
    )
    return X.astype(np.float32), y


def first_clusters(n_rows):
    """The first rows of the table of a million."""
    table = load("clusters", max(n_rows, 1_000_000) if n_rows > 100_000 else n_rows)
    return table.X[:n_rows], table.y[:n_rows]


def missing(n_rows, share):
    X, y = clusters(n_rows)
    X[np.random.default_rng(0).random(X.shape, np.float32) < share] = np.nan
    return X, y


def friedman(n_rows):
    return make_friedman1(n_rows, 20, noise=1, random_state=0)


def flights(n_rows):
    from examples.flights import load_flights

    X, y = load_flights()
    rows = np.random.default_rng(0).permutation(len(y))[:n_rows]
    return X.iloc[rows], y[rows].astype(int)


def fashion_mnist(n_rows):
    def read(kind, header):
        files = (FASHION_MNIST / f"{part}-{kind}-ubyte.gz" for part in ("train", "t10k"))
        data = b"".join(gzip.decompress(file.read_bytes())[header:] for file in files)
        return np.frombuffer(data, np.uint8)

    X, y = read("images-idx3", 16).reshape(-1, 784), read("labels-idx1", 8)
    return X[:n_rows].astype(np.float32), y[:n_rows].astype(int)


def shaped(n_rows, n_columns=20, cells=lambda X: X, shares=(0.5,), strength=1, dtype=np.float32):
    """Normal columns put through `cells`; the classes cut a noisy sum of five at `shares`."""
    rng = np.random.default_rng(0)
    X = cells(rng.normal(size=(n_rows, n_columns))).astype(dtype)
    signal = (X[:, :5] - X[:, :5].mean(0)).sum(1)
    signal = strength * signal / signal.std() + rng.normal(scale=0.5, size=n_rows)
    return X, np.searchsorted(np.quantile(signal, shares), signal)


def categories(n_rows, n_categories):
    import pandas as pd

    X, y = shaped(n_rows, 5)
    codes = np.random.default_rng(0).permutation(n_rows) % min(n_categories, n_rows // 4)
    frame = pd.DataFrame(X).add_prefix("x").assign(label=pd.Categorical(codes.astype(str)))
    return frame, y ^ (codes % 3 == 0)


def outputs(n_rows, n_outputs):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 20)).astype(np.float32)
    return X, X[:, :5] @ rng.normal(size=(5, n_outputs)) + rng.normal(size=(n_rows, n_outputs))


def counts(n_rows):
    X, y = make_friedman1(n_rows, 20, random_state=0)
    return X.astype(np.float32), np.random.default_rng(0).poisson(y / 3).astype(float)


def text(n_rows):
    """A hundred of 100,000 words in each row, as floats; the class follows a thousand words."""
    rng, per_row, n_words = np.random.default_rng(0), 100, 100_000
    row, word = np.arange(n_rows).repeat(per_row), rng.integers(n_words, size=n_rows * per_row)
    at = row.astype(np.int32), word.astype(np.int32)
    X = sparse.csr_matrix((rng.random(len(row), np.float32), at), (n_rows, n_words))
    return X, (np.asarray(X[:, :1000].sum(1)).ravel() > 0.3).astype(int)


def thinned(n_rows):
    """Sixteen sparse columns, of which a sixth of the cells is stored."""
    X, y = shaped(n_rows, 16, cells=lambda X: X * (X > 1))
    return sparse.csr_matrix(X), y


def one_hot(n_rows):
    """Ten columns of thirty categories."""
    rng = np.random.default_rng(0)
    X = np.eye(30, dtype=np.float32)[rng.integers(30, size=(n_rows, 10))].reshape(n_rows, -1)
    return X, (X @ rng.normal(size=300) + rng.normal(size=n_rows) > 0).astype(int)


def chain(n_rows):
    """Classes that alternate along one column: each split takes off one row."""
    return np.arange(n_rows, dtype=np.float32)[:, None], np.arange(n_rows) % 2


MAKERS = {
    "16-columns": partial(shaped, n_columns=16),
    "16-weighted": partial(shaped, n_columns=16),
    "16-sparse": thinned,
    "25-columns": partial(shaped, n_columns=25),
    "100-classes": partial(shaped, shares=np.arange(1, 100) ** 2 / 100**2),
    "uneven-classes": partial(shaped, shares=np.arange(1, 1000) ** 1.2 / 1000**1.2),
    "30-outputs": partial(outputs, n_outputs=30),
    "1000-outputs": partial(outputs, n_outputs=1000),
    "counts": counts,
    "text": text,
    "one-hot": one_hot,
    "chain": chain,
    "clusters": clusters,
    "first-clusters": first_clusters,
    "weighted": clusters,
    "missing": partial(missing, share=0.1),
    "half-missing": partial(missing, share=0.5),
    "friedman": friedman,
    "flights": flights,
    "fashion-mnist": fashion_mnist,
    "ten-columns": partial(shaped, n_columns=10),
    "noisy-sum": shaped,
    "noise": partial(shaped, strength=0),
    "many-classes": partial(shaped, shares=np.arange(1, 1000) / 1000),
    "wide": partial(shaped, n_columns=20_000),
    "one-column": partial(shaped, n_columns=1),
    "two-values": partial(shaped, cells=np.sign),
    "zeros": partial(shaped, cells=lambda X: X * (X > 2.326)),
    # float32 would leave scikit-learn one value per column at a larger offset.
    "offset": partial(shaped, cells=lambda X: 1e9 + 1e4 * X, dtype=np.float64),
    "rare-class": partial(shaped, shares=(0.9999,)),
    "sorted": partial(shaped, cells=lambda X: np.sort(X, axis=0)),
    "10k-categories": partial(categories, n_categories=10_000),
    "100k-categories": partial(categories, n_categories=100_000),
}
