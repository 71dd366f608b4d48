"""Tree ensembles: grown by LightGBM, then kept and evaluated as plain arrays.

A model file thus never reaches a native parser, and forecasting need not wait for LightGBM to load.
"""

from typing import Any

import numpy as np
from numpy.random import Generator

from pdforecast.arrays import Floats, Ints, Params, nest, unnest
from pdforecast.engines.compiling import entry_point
from pdforecast.progress import raise_if_cancelled
from pdforecast.scale import PARTS

_REPEATABLE = {"num_threads": 1, "deterministic": True, "force_col_wise": True, "verbosity": -1}


def fit_trees(features: Floats, targets: Floats, parameters: dict[str, Any], rounds: int, rng: Generator) -> Params:
    """One ensemble for each part, on the rows where its target is known. Features must be finite."""
    params: Params = {}
    for part, target in zip(PARTS, targets.T, strict=True):
        known = ~np.isnan(target)
        seeded = parameters | {"seed": int(rng.integers(2**31))}
        params |= nest(part, _grow(features[known], target[known], seeded, rounds))
    return params


def predict_trees(params: Params, features: Floats) -> Floats:
    features = np.ascontiguousarray(features, dtype=np.float64)
    totals = np.zeros((len(PARTS), len(features)))
    for part, total in zip(PARTS, totals, strict=True):
        _add_leaves(features, *_checked(unnest(part, params), features), total)
    return totals.T


def _grow(features: Floats, target: Floats, parameters: dict[str, Any], rounds: int) -> Params:
    import lightgbm

    if len(target) < 2 * parameters.get("min_data_in_leaf", 20) or not np.ptp(features, axis=0).any():
        return _flatten([{"leaf_value": str(target.mean() if len(target) else 0.0)}], 1.0)
    booster = lightgbm.train(
        {"objective": "regression", "feature_pre_filter": False} | parameters | _REPEATABLE,
        lightgbm.Dataset(features, target),
        rounds,
        callbacks=[lambda _: raise_if_cancelled()],
    )
    return flatten_booster(booster.model_to_string())


def flatten_booster(text: str) -> Params:
    """The trees of a model in LightGBM's text format."""
    header, *blocks = text.partition("end of trees")[0].split("\nTree=")
    trees = [dict(line.split("=") for line in block.splitlines() if "=" in line) for block in blocks]
    return _flatten(trees, 1 / len(trees) if "average_output" in header else 1.0)


def _flatten(trees: list[dict[str, str]], weight: float) -> Params:
    """Number the nodes of all trees in one run. A leaf has feature -1, and its value where a split has its cut."""
    nodes = [_nodes(tree, weight) for tree in trees]
    sizes = [len(tree) for tree in nodes]
    roots = np.cumsum(sizes) - sizes
    table = np.concatenate(nodes)
    return {
        "roots": roots,
        "feature": table[:, 0].astype(np.int32),
        "value": table[:, 1].copy(),
        "children": (table[:, 2:] + np.repeat(roots, sizes)[:, None]).astype(np.int32),
    }


def _nodes(tree: dict[str, str], weight: float) -> Floats:
    keys = ("split_feature", "threshold", "left_child", "right_child")
    splits = np.array([tree.get(key, "").split() for key in keys], dtype=float).T
    children = splits[:, 2:]
    splits[:, 2:] = np.where(children < 0, len(splits) - children - 1, children)  # leaf k is child -k - 1
    values = weight * np.array(tree["leaf_value"].split(), dtype=float)
    return np.vstack([splits, np.column_stack([np.full(len(values), -1), values, np.zeros((len(values), 2))])])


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
