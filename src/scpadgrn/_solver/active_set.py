"""An active-set method for one target, whose pace does not depend on the conditioning.

Any chain is a stack of signed runs with positive heights, and its penalty is the least summed cost of such a stack.
So the problem is a quadratic programme in non-negative heights, solved here in the manner of Lawson and Hanson.
A row of `runs` is (regulator, first interval, last interval + 1, sign). `factor` is the upper Cholesky factor of the
Hessian of the first `k` runs, and `pull` is minus their gradient, solved against its transpose.
"""

import numpy as np

from .jit import span, subroutine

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
    """Offer a run of each `entering` regulator, move `coef` to the optimum over all runs held, and count those left.

    With `k` zero, the runs are first read from `coef`.
    """
    pull, column = np.empty(len(height)), np.empty(len(height))
    held = k if k else _split_into_runs(coef, fuse, runs, height)
    for p in range(k):
        pull[p] = _gain(corr, l1, fuse, runs, p)
    _solve_lower(factor, pull, k)
    for offer in range(k, held + len(entering)):
        if offer >= held:
            _best_run(gram, corr, l1, fuse, entering[offer - held], runs, k)
            height[k] = 0.0
        for p in range(k + 1):
            column[p] = _overlap(gram, runs, k, p)
        _solve_lower(factor, column, k)
        gain, rest = _gain(corr, l1, fuse, runs, k), column[k]
        for p in range(k):
            gain -= column[p] * pull[p]
            rest -= column[p] * column[p]
        if gain > 0 or offer < held:  # else the runs just added have made this one needless
            for p in range(k):
                factor[p, k] = column[p]
            factor[k, k] = np.sqrt(max(rest, 0.0) + RIDGE * column[k] + 1e-100)
            pull[k] = gain / factor[k, k]
            k += 1
    k = _descend(runs, height, factor, pull, column, k)
    for t in range(coef.shape[0]):
        for j in range(coef.shape[1]):
            coef[t, j] = 0.0
    for p in range(k):
        for t in range(runs[p, 1], runs[p, 2]):
            coef[t, runs[p, 0]] += runs[p, 3] * height[p]
    return k


@subroutine
def _descend(
    runs: np.ndarray, height: np.ndarray, factor: np.ndarray, pull: np.ndarray, step: np.ndarray, k: int
) -> int:
    """Take Newton steps, dropping each run whose height reaches zero, until one step is taken whole."""
    while True:
        length, blocking = 1.0, -1
        for p in range(k - 1, -1, -1):
            value = pull[p]
            for q in span(p + 1, k):
                value -= factor[p, q] * step[q]
            step[p] = value / factor[p, p]
            if height[p] + length * step[p] < 0:
                length, blocking = -height[p] / step[p], p
        for p in range(k):
            height[p] = max(height[p] + length * step[p], 0.0)
            pull[p] *= 1 - length
        if blocking < 0:
            return k
        k -= 1
        _drop(runs, height, factor, pull, k, blocking)


@subroutine
def _drop(runs: np.ndarray, height: np.ndarray, factor: np.ndarray, pull: np.ndarray, k: int, gone: int) -> None:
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
        pull[p], pull[p + 1] = cos * pull[p] + sin * pull[p + 1], cos * pull[p + 1] - sin * pull[p]


@subroutine
def _solve_lower(factor: np.ndarray, vector: np.ndarray, k: int) -> None:
    for p in range(k):
        if vector[p] != 0:
            value = vector[p] = vector[p] / factor[p, p]
            for q in span(p + 1, k):
                vector[q] -= value * factor[p, q]


@subroutine
def _overlap(gram: np.ndarray, runs: np.ndarray, p: int, q: int) -> float:
    """The Hessian's entry for two runs."""
    value = 0.0
    for t in range(max(runs[p, 1], runs[q, 1]), min(runs[p, 2], runs[q, 2])):
        value += gram[t, runs[p, 0], runs[q, 0]]
    return value * runs[p, 3] * runs[q, 3]


@subroutine
def _gain(corr: np.ndarray, l1: np.ndarray, fuse: np.ndarray, runs: np.ndarray, p: int) -> float:
    """The rate at which the objective falls as a run grows."""
    j, first, stop, sign = runs[p, 0], runs[p, 1], runs[p, 2], runs[p, 3]
    gain = -fuse[j] * ((first > 0) + (stop < len(corr)))
    for t in range(first, stop):
        gain += sign * corr[t, j] - l1[j]
    return gain


@subroutine
def _best_run(
    gram: np.ndarray, corr: np.ndarray, l1: np.ndarray, fuse: np.ndarray, j: int, runs: np.ndarray, p: int
) -> None:
    """Write to row `p` the run of regulator `j` with the largest gain."""
    intervals, best = len(corr), -np.inf
    for first in range(intervals):
        summed = 0.0
        for stop in range(first + 1, intervals + 1 if fuse[j] > 0 else first + 2):
            summed += corr[stop - 1, j]
            gain = abs(summed) - l1[j] * (stop - first) - fuse[j] * ((first > 0) + (stop < intervals))
            if gain > best:
                best = gain
                runs[p, 0], runs[p, 1], runs[p, 2], runs[p, 3] = j, first, stop, 1 if summed > 0 else -1


@subroutine
def _split_into_runs(coef: np.ndarray, fuse: np.ndarray, runs: np.ndarray, height: np.ndarray) -> int:
    """Peel `coef` down to zero, layer by layer, and count the runs. There are no more than non-zero entries."""
    intervals, regulators = coef.shape
    k = 0
    for first in range(intervals):
        for j in range(regulators):
            while coef[first, j] != 0:
                sign = 1 if coef[first, j] > 0 else -1
                stop, height[k] = first + 1, sign * coef[first, j]
                while stop < intervals and fuse[j] > 0 and sign * coef[stop, j] > 0:
                    stop, height[k] = stop + 1, min(height[k], sign * coef[stop, j])
                for t in range(first, stop):
                    coef[t, j] -= sign * height[k]
                runs[k, 0], runs[k, 1], runs[k, 2], runs[k, 3] = j, first, stop, sign
                k += 1
    return k
