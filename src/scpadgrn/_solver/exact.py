"""The exact solver: each target is solved on its own, until its duality gap is small."""

from functools import partial

import numpy as np

from .._parallel import Map, inline
from .active_set import pivot
from .jit import kernel, read_only, subroutine
from .optimality import correlate, duality_gap, penalties, tolerances_and_weights
from .problem import Problem, Solution


def solve_exact(
    problem: Problem,
    alpha: float,
    beta: float,
    *,
    tol: float = 1e-6,
    start: np.ndarray | None = None,
    max_iter: int = 2000,
    pool: Map = inline,
) -> Solution:
    """Minimise until each target's relative duality gap is at most `tol`, from the coefficients `start` or from zero.

    The caller decides what to do if it has not converged.
    """
    targets, intervals, regulators = problem.cross.shape
    coefficients = np.zeros(problem.cross.shape) if start is None else np.array(start, dtype=np.float64, order="C")
    if coefficients.shape != problem.cross.shape:
        raise ValueError(f"start has shape {coefficients.shape}, but the problem calls for {problem.cross.shape}.")
    arrays = problem.cross, problem.total, *tolerances_and_weights(problem), coefficients
    size = max(8, 4096 // (intervals * regulators))  # small enough for Ctrl-C to be heard between blocks
    blocks = [slice(first, first + size) for first in range(0, targets, size)]
    solve = partial(_solve_block, problem.gram, float(alpha), float(beta), float(tol), max_iter)
    parts = ([array[rows] for array in arrays] for rows in blocks)
    trace, converged = np.zeros((1, 2)), True
    for rows, (solved, part, done) in zip(blocks, pool(solve, parts), strict=True):
        coefficients[rows] = solved  # the same memory, unless it was solved on another machine
        trace, converged = _add_traces(trace, part), converged and done
    return Solution(coefficients, float(alpha), float(beta), converged, trace)


def _add_traces(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The shorter trace stays at its last value."""
    steps = np.arange(max(len(first), len(second)))
    return first.take(steps, axis=0, mode="clip") + second.take(steps, axis=0, mode="clip")


def _solve_block(
    gram: np.ndarray, alpha: float, beta: float, tol: float, max_iter: int, part: list[np.ndarray]
) -> tuple[np.ndarray, np.ndarray, bool]:
    given = map(read_only, (gram, *part[:-1]))
    coef = np.require(part[-1], requirements="W")
    running, finished = np.zeros((2, max_iter + 2, 2))
    n_iter, converged = _solve_targets(*given, alpha, beta, tol, coef, running, finished)
    return coef, running[: n_iter + 1] + finished[: n_iter + 1].cumsum(axis=0), converged


@kernel
def _solve_targets(
    gram: np.ndarray,
    cross: np.ndarray,
    total: np.ndarray,
    slack: np.ndarray,
    weights: np.ndarray,
    alpha: float,
    beta: float,
    tol: float,
    coef: np.ndarray,
    running: np.ndarray,
    finished: np.ndarray,
) -> tuple[int, bool]:
    """Improve `coef` in place. Objectives and gaps add up in `running`, and in `finished` once a target stops."""
    targets, intervals, regulators = cross.shape
    corr, excess = np.empty((intervals, regulators)), np.empty(regulators)
    runs, height, factor = np.empty((0, 4), np.int64), np.empty(0), np.empty((0, 0))
    longest, converged = 0, True
    for i in range(targets):
        l1, fuse = penalties(weights[i], alpha, beta, coef[i])
        k, n = np.int64(0), 0
        while True:
            correlate(gram, cross[i], coef[i], corr)
            objective, gap = duality_gap(cross[i], total[i], l1, fuse, slack[i], coef[i], corr, excess)
            running[n, 0] += objective
            running[n, 1] += gap
            done = gap <= tol * objective
            n += 1
            if done or n == len(running) - 1:
                break
            entering = _strongest(excess, 8 + k // 4)
            needed = len(entering) + (k if k else _count(coef[i]))
            if needed > len(height):
                runs, height, factor = _enlarge(runs, height, factor, k, 2 * needed + 1)
            k = pivot(gram, l1, fuse, coef[i], corr, entering, runs, height, factor, k)
        finished[n, 0] += objective
        finished[n, 1] += gap
        longest, converged = max(longest, n - 1), converged and done
    return longest, converged


@subroutine
def _count(coef: np.ndarray) -> int:
    count = 0
    for t in range(coef.shape[0]):
        for j in range(coef.shape[1]):
            count += coef[t, j] != 0
    return count


@subroutine
def _strongest(excess: np.ndarray, limit: int) -> np.ndarray:
    """The regulators with the largest positive excess, in falling order."""
    chosen, count = np.empty(limit + 1, np.int64), 0
    floor = 0.0
    for j in range(len(excess)):
        if excess[j] > floor:
            place = count
            while place and excess[chosen[place - 1]] < excess[j]:
                chosen[place] = chosen[place - 1]
                place -= 1
            chosen[place] = j
            count = min(count + 1, limit)
            if count == limit:
                floor = excess[chosen[count - 1]]
    return chosen[:count]


@subroutine
def _enlarge(
    runs: np.ndarray, height: np.ndarray, factor: np.ndarray, k: int, size: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    new_runs, new_height, new_factor = np.empty((size, 4), np.int64), np.empty(size), np.empty((size, size))
    for p in range(k):
        new_height[p] = height[p]
        for field in range(4):
            new_runs[p, field] = runs[p, field]
        for q in range(p, k):
            new_factor[p, q] = factor[p, q]
    return new_runs, new_height, new_factor
