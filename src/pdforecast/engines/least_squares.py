"""Ridge regression with an intercept, for targets with gaps."""

import numpy as np

from pdforecast.arrays import Floats


def solve_ridge(inputs: Floats, targets: Floats, penalty: float) -> Floats:
    """(1 + inputs, outputs) weights, intercept first, each output fitted on the rows where it is known."""
    design = np.column_stack([np.ones(len(inputs)), inputs])
    ridge = np.diag([1e-6] + [penalty] * inputs.shape[1])
    columns = []
    for target in targets.T:
        known = ~np.isnan(target)
        rows = design[known]
        columns.append(np.linalg.solve(rows.T @ rows + ridge, rows.T @ target[known]))
    return np.column_stack(columns)


def apply_ridge(weights: Floats, inputs: Floats) -> Floats:
    return weights[0] + inputs @ weights[1:]
