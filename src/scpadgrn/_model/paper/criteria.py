"""What tuning minimises."""

import numpy as np

from ..._solver.problem import Solution

NEGLIGIBLE = 0.01
"""The paper's δ: the BIC counts the entries under this share of their interval's largest."""


def held_out_error(X: np.ndarray, D: np.ndarray, solution: Solution) -> float:
    return float(np.mean((D - solution.networks @ X) ** 2))


def bic(solution: Solution) -> float:
    """The paper's BIC: the log of the objective, less the log of the number of negligible entries."""
    size = np.abs(solution.networks)
    negligible = np.count_nonzero(size <= NEGLIGIBLE * size.max(axis=(1, 2), keepdims=True))
    return float(np.log(max(solution.objective, np.finfo(float).tiny)) - np.log(negligible or 1))
