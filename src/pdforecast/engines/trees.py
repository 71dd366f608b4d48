"""Tree ensembles: grown by scikit-learn, then kept and evaluated as plain arrays.

A model file thus needs no pickle, and forecasting need not wait for scikit-learn to load.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.random import Generator

from pdforecast.arrays import Floats, Ints, Params, nest, unnest
from pdforecast.engines.compiling import entry_point
from pdforecast.progress import raise_if_cancelled


def fit_trees(features: Floats, targets: Floats, grow: Callable[[Floats, Floats], Params]) -> Params:
    """One ensemble for each column of targets, on the rows where it is known. Features must be finite."""
    params: Params = {"trees/width": np.array(features.shape[1])}
    for column, target in enumerate(targets.T):
        known = ~np.isnan(target)
        trees = grow(features[known].astype(np.float32), target[known]) if known.any() else flatten([], 0)
        params |= nest(f"trees/{column}", trees)
    return params


def boost(
    features: Floats,
    target: Floats,
    *,
    rounds: int,
    learning_rate: float,
    subsample: float,
    rng: Generator,
    **shape: Any,
) -> Params:
    """Stochastic gradient boosting of extremely randomised trees, whose random cuts overfit less than the best ones."""
    from sklearn.tree import ExtraTreeRegressor

    random_state, by_column = np.random.RandomState(rng.integers(2**31)), np.asfortranarray(features)
    residual, trees = target - target.mean(), []
    for _ in range(rounds):
        raise_if_cancelled()
        drawn = rng.permutation(len(target)) < subsample * len(target)
        tree = ExtraTreeRegressor(random_state=random_state, **shape)
        trees.append(tree.fit(by_column, residual, drawn.astype(float), check_input=False))
        residual = residual - learning_rate * tree.predict(features, check_input=False)
    return flatten(trees, learning_rate, target.mean())


def bag(features: Floats, target: Floats, *, trees: int, rows: int, rng: Generator, **shape: Any) -> Params:
    """A random forest, each of whose trees sees half of the rows or at most `rows`."""
    from sklearn.ensemble import RandomForestRegressor

    raise_if_cancelled()
    sample = min(rows, (len(target) + 1) // 2)
    forest = RandomForestRegressor(trees, max_samples=sample, random_state=int(rng.integers(2**31)), **shape)
    return flatten(forest.fit(features, target).estimators_, 1 / trees)


def flatten(trees: Sequence[Any], weight: float, intercept: float = 0.0) -> Params:
    """Number the nodes of all trees in one run. A leaf has feature -1, and its value where a split has its cut."""
    tables = [np.array([[-1, intercept, 0, 0]]), *(_nodes(tree.tree_, weight) for tree in trees)]
    sizes = [len(table) for table in tables]
    roots, table = np.cumsum(sizes) - sizes, np.concatenate(tables)
    return {
        "roots": roots,
        "feature": table[:, 0].astype(np.int32),
        "value": table[:, 1].astype(float),
        "children": (table[:, 2:] + np.repeat(roots, sizes)[:, None]).astype(np.int32),
    }


def _nodes(tree: Any, weight: float) -> Floats:
    leaf = tree.children_left < 0
    value = np.where(leaf, weight * tree.value.ravel(), tree.threshold)
    return np.column_stack([np.where(leaf, -1, tree.feature), value, tree.children_left, tree.children_right])


def predict_trees(params: Params, features: Floats, outputs: int) -> Floats:
    if features.shape[1] != params["trees/width"]:
        raise ValueError("the trees were grown on other inputs")
    features = np.ascontiguousarray(features, dtype=np.float64)
    totals = np.zeros((outputs, len(features)))
    for column, total in enumerate(totals):
        _add_leaves(features, *_checked(unnest(f"trees/{column}", params), features), total)
    return totals.T


def _checked(trees: Params, features: Floats) -> tuple[Ints, Ints, Floats, Ints]:
    """The compiled walk checks no bounds, so every path must stay inside the arrays and lead onward."""
    roots, feature, children = (trees[name].astype(np.int64) for name in ("roots", "feature", "children"))
    count = len(feature)
    if (roots.ndim, feature.shape, trees["value"].shape, children.shape) != (1, (count,), (count,), (count, 2)):
        raise ValueError("the arrays of a tree ensemble disagree in shape")
    onward = (children > np.arange(count)[:, None]) & (children < count)
    rooted = roots[:1].tolist() == [0] and np.all((roots >= 0) & (roots < count))
    if not (rooted and onward[feature >= 0].all() and np.all(feature < features.shape[1])):
        raise ValueError("a tree points outside its ensemble")
    return roots, feature, trees["value"].astype(np.float64), children


@entry_point("the walk through trees")
def _add_leaves(features: Floats, roots: Ints, feature: Ints, value: Floats, children: Ints, total: Floats) -> None:
    for start in range(0, len(features), 256):  # a block of rows and one tree stay in cache together
        for root in roots:
            for row in range(start, min(start + 256, len(features))):
                node = root
                while feature[node] >= 0:
                    node = children[node, int(features[row, feature[node]] > value[node])]
                total[row] += value[node]
