"""Random trees with every kind of split, and a plain recursive reading of them."""

import numpy as np

from jaxtree._schema import UNSEEN, Column, Schema
from jaxtree._tree import BLEND, STOP, UNDEFINED, Tree

TINY = float(np.finfo(np.float32).smallest_subnormal)
HARD_NUMBERS = np.array(
    [
        *(0.0, 5e-324, 1e-310, TINY / 2, TINY, 3 * TINY, 1e-7, 0.1, float(np.float32(0.1)), 1.0),
        *(np.nextafter(1.0, 2), 2.0**24, 2.0**24 + 1, 2.0**31 - 1, 2.0**31, 2.0**32 - 1),
        *(1.7e12, 1.7e12 + 1, 3e38, 3.3e38, 1e39, 1.7e308, np.inf),
    ]
)
HARD_NUMBERS = np.concatenate([HARD_NUMBERS, -HARD_NUMBERS])


def schema_of(n_numeric, *categories):
    columns = [Column(f"x{i}") for i in range(n_numeric)]
    columns += [Column(f"c{i}", "category", tuple(labels)) for i, labels in enumerate(categories)]
    return Schema(tuple(columns))


def build(schema, nodes, *, multiway=False, c45=False, seed=0):
    """A three-class tree from depth-first (parent, feature, threshold, missing, unseen, listed)."""
    parent, feature, threshold, missing, unseen, listed = zip(*nodes, strict=True)
    parent, feature = np.array(parent), np.array(feature)
    raw = np.random.default_rng(seed).uniform(0.1, 1, (len(nodes), 1, 3))
    raw[feature >= 0] = 0
    for node in range(len(nodes) - 1, 0, -1):
        raw[parent[node]] += raw[node]
    entries = [(node, *pair) for node, pairs in enumerate(listed) for pair in sorted(pairs.items())]
    category_node, category_code, category_branch = np.array(entries, np.intp).reshape(-1, 3).T
    return Tree(
        _schema=schema,
        _classes=(np.arange(3),),
        _impurity_name="gini",
        _multiway=multiway,
        _c45=c45,
        _parent=parent,
        feature=feature,
        threshold=np.array(threshold, float),
        _missing_branch=np.array(missing),
        _unseen_branch=np.array(unseen),
        _category_node=category_node,
        _category_code=category_code,
        _category_branch=category_branch,
        n_node_samples=np.ones(len(nodes), np.intp),
        weighted_n_node_samples=raw.sum((1, 2)),
        impurity=np.zeros(len(nodes)),
        value=raw / raw.sum(2, keepdims=True),
        _raw=raw,
        _counts=np.ones(raw.shape, np.intp),
        _saw_missing=None,
    )


def leaf(parent):
    return (parent, UNDEFINED, UNDEFINED, STOP, STOP, {})


def random_tree(seed, schema, kind="binary", depth=5):
    """`kind` is "binary", "multiway" or "c45"."""
    rng, nodes, multiway = np.random.default_rng(seed), [], kind != "binary"

    def grow(parent, level):
        if level == depth or (level > 1 and rng.random() < 0.2):
            nodes.append(leaf(parent))
            return
        feature = rng.integers(len(schema.columns))
        threshold, listed, fan, unseen = rng.choice(HARD_NUMBERS), {}, 2, STOP
        if count := schema.n_categories[feature]:
            fan = rng.integers(2, 5) if multiway else 2
            codes = rng.permutation(count)[: fan if multiway else rng.integers(2, count + 1)]
            threshold, listed = np.nan, {code: i % fan for i, code in enumerate(codes)}
            unseen = STOP if multiway else rng.integers(2)
        missing = BLEND if kind == "c45" else rng.integers(STOP if multiway else 0, fan)
        node = len(nodes)
        nodes.append((parent, feature, threshold, missing, unseen, listed))
        for _ in range(fan):
            grow(node, level + 1)

    grow(-1, 0)
    return build(schema, nodes, multiway=multiway, c45=kind == "c45", seed=seed)


def chain(depth, *, leaves_left=True, c45=False):
    """Each split peels one whole number off x0, from the bottom or from the top."""
    missing = BLEND if c45 else 0
    if leaves_left:
        nodes = []
        for i in range(depth):
            nodes += [(max(2 * i - 2, -1), 0, i + 0.5, missing, STOP, {}), leaf(2 * i)]
        nodes.append(leaf(2 * depth - 2))
    else:
        nodes = [(i - 1, 0, depth - i - 0.5, missing, STOP, {}) for i in range(depth)]
        nodes += [leaf(depth - 1), *map(leaf, reversed(range(depth)))]
    return build(schema_of(1), nodes, c45=c45)


def random_rows(seed, schema, count, dtype=np.float64):
    """An encoded table of hard numbers, codes, unseen categories and NaNs of both signs."""
    rng = np.random.default_rng(seed)
    columns = [
        rng.integers(UNSEEN, n, count) if n else rng.choice(HARD_NUMBERS, count)
        for n in schema.n_categories
    ]
    matrix = np.stack(columns, axis=1, dtype=float)
    absent = rng.random(matrix.shape) < 0.1
    matrix[absent] = rng.choice([np.nan, -np.nan], absent.sum())
    with np.errstate(over="ignore"):
        return matrix.astype(dtype)


def branch_of(tree, node, row):
    x = float(row[tree.feature[node]])
    if np.isnan(x):
        return tree._missing_branch[node]
    if not np.isnan(tree.threshold[node]):
        return 0 if x <= tree.threshold[node] else 1
    listed = tree._category_branch[(tree._category_node == node) & (tree._category_code == x)]
    return listed[0] if len(listed) else tree._unseen_branch[node]


def path_of(tree, row):
    path = [0]
    while tree.feature[path[-1]] >= 0 and (branch := branch_of(tree, path[-1], row)) >= 0:
        path.append(tree.children(path[-1])[branch])
    return path


def parts_of(tree, row, node=0, weight=1.0):
    """Where the row's parts end, as {node: weight}."""
    branch = STOP if tree.feature[node] < 0 else branch_of(tree, node, row)
    if branch == STOP:
        return {node: weight}
    if branch != BLEND:
        return parts_of(tree, row, tree.children(node)[branch], weight)
    weights, parts = tree.weighted_n_node_samples, {}
    for child in tree.children(node):
        parts |= parts_of(tree, row, child, weight * weights[child] / weights[node])
    return parts


def expected_stops(tree, matrix):
    return np.array([path_of(tree, row)[-1] for row in matrix])


def expected_values(tree, matrix):
    return np.array(
        [sum(w * tree.value[node] for node, w in parts_of(tree, row).items()) for row in matrix]
    )
