"""An active-set method for one target, whose pace does not depend on the conditioning.

In the heights of its runs, the problem is a quadratic programme over non-negative variables, solved here in the manner
of Lawson and Hanson. `factor` is the upper Cholesky factor of the Hessian of the first `k` runs, and `rhs` is minus
their gradient, solved against its transpose.
"""

import numpy as np

from .jit import span, subroutine
from .runs import best_run, gain_of, overlap, split_into_runs, stack_runs

RIDGE = 1e-12
"""Damps each step, not the problem. Dependent runs then give a long step along the dependency, until one drops out."""


@subroutine
def pivot(
    gram: np.ndarray,
    l1: np.ndarray,
    fuse: np.ndarray,
    coef: np.ndarray,
    corr: np.ndarray,
    entering: np.ndarray,
    runs: np.ndarray,
    height: np.ndarray,
    factor: np.ndarray,
    k: int,
) -> int:
    """Offer a run at each `entering` entry, move `coef` to the optimum over all runs held, and count those left.

    With `k` zero, the runs are first read from `coef`.
    """
    rhs, column = np.empty(len(height)), np.empty(len(height))
    held = k if k else split_into_runs(coef, fuse, runs, height)
    for p in range(k):
        rhs[p] = gain_of(corr, l1, fuse, runs, p)
    _solve_lower(factor, rhs, k)
    for offer in range(k, held + len(entering)):
        if offer >= held:
            best_run(corr, l1, fuse, entering[offer - held], runs, k)
            height[k] = 0.0
        for p in range(k + 1):
            column[p] = overlap(gram, runs, k, p)
        _solve_lower(factor, column, k)
        gain, rest = gain_of(corr, l1, fuse, runs, k), column[k]
        for p in range(k):
            gain -= column[p] * rhs[p]
            rest -= column[p] * column[p]
        if gain > 0 or offer < held:  # else the runs just added have made this one needless
            for p in range(k):
                factor[p, k] = column[p]
            factor[k, k] = np.sqrt(max(rest, 0.0) + RIDGE * column[k] + 1e-100)
            rhs[k] = gain / factor[k, k]
            k += 1
    k = _descend(runs, height, factor, rhs, column, k)
    stack_runs(runs, height, k, coef)
    return k


@subroutine
def _descend(
    runs: np.ndarray, height: np.ndarray, factor: np.ndarray, rhs: np.ndarray, step: np.ndarray, k: int
) -> int:
    """Take Newton steps, dropping each run whose height reaches zero, until one step is taken whole."""
    while True:
        length, blocking = 1.0, -1
        for p in range(k - 1, -1, -1):
            value = rhs[p]
            for q in span(p + 1, k):
                value -= factor[p, q] * step[q]
            step[p] = value * (1 / factor[p, p])
            if height[p] + length * step[p] < 0:
                length, blocking = -height[p] / step[p], p
                if length == 0:  # a new run, near the end: no need to solve for the rest
                    break
        if length > 0:
            for p in range(k):
                height[p] = max(height[p] + length * step[p], 0.0)
                rhs[p] *= 1 - length
        if blocking < 0:
            return k
        k -= 1
        _drop(runs, height, factor, rhs, k, blocking)


@subroutine
def _drop(runs: np.ndarray, height: np.ndarray, factor: np.ndarray, rhs: np.ndarray, k: int, gone: int) -> None:
    """Remove one run, leaving `k`, and make the factor triangular again by Givens rotations."""
    one = np.uint64(1)
    for p in range(gone + 1):
        for q in span(gone, k):
            factor[p, q] = factor[p, q + one]
    for p in range(gone, k):
        height[p] = height[p + 1]
        for field in range(4):
            runs[p, field] = runs[p + 1, field]
        norm = np.sqrt(factor[p, p] * factor[p, p] + factor[p + 1, p + 1] * factor[p + 1, p + 1])
        cos, sin = factor[p, p] / norm, factor[p + 1, p + 1] / norm
        for q in span(p, k):
            upper, lower = factor[p, q], factor[p + 1, q + one]
            factor[p, q], factor[p + 1, q] = cos * upper + sin * lower, cos * lower - sin * upper
        rhs[p], rhs[p + 1] = cos * rhs[p] + sin * rhs[p + 1], cos * rhs[p + 1] - sin * rhs[p]


@subroutine
def _solve_lower(factor: np.ndarray, vector: np.ndarray, k: int) -> None:
    for p in range(k):
        if vector[p] != 0:
            value = vector[p] = vector[p] * (1 / factor[p, p])
            for q in span(p + 1, k):
                vector[q] -= value * factor[p, q]
