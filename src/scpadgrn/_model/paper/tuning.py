"""Choose the penalties of Eq. 6, along warm-started paths."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from ..._log import progress
from ..._parallel import Map
from ..._solver.exact import solve_exact
from ..._solver.problem import Problem, Solution
from ..result import tuning_table
from ..sampling import spread
from .criteria import bic, held_out_error

STEPS = np.logspace(0, -11, 34)
"""A path of penalties, as shares of the one that leaves the networks empty."""
RATIOS = (0.1, 1.0, 10.0)
"""β / α: one path for each, when both are tuned."""
PATIENCE = 3
"""A path ends after this many steps that are worse than its best, or after one if the networks are `DENSE`."""
DENSE = 100
"""Degrees of freedom for each target, past which fits are slow."""
FOLDS = 5
ENOUGH = 15_000
"""Held-out values that tell penalties apart. Large data gives that many from fewer folds, and then fewer targets."""
MIN_TARGETS, MAX_TARGETS = 16, 100

Path = list[tuple[float, float]]


def tune(
    X: np.ndarray,
    D: np.ndarray,
    weights: np.ndarray | None,
    alpha: float | None,
    beta: float | None,
    criterion: str,
    pool: Map,
) -> pd.DataFrame:
    """Score a grid of each penalty that is None. X and D are intervals × regulators or targets × clusters."""
    intervals, targets, clusters = D.shape
    folds = min(FOLDS, clusters)
    each = intervals * clusters / folds  # held-out values for one target in one fold
    size = min(targets, MAX_TARGETS, max(MIN_TARGETS, round(ENOUGH / each)))
    # Targets at even ranks of their size stand for all, whatever the order of the genes.
    sample = spread(np.argsort(np.einsum("tik,tik->i", D, D), kind="stable"), size)
    D, weights = D[:, sample], None if weights is None else weights[sample]
    paths = _paths(X, D, weights, alpha, beta)
    held_out = [np.zeros(clusters, bool)]
    if criterion == "cv":
        held_out = [np.arange(clusters) % folds == fold for fold in range(folds)][: round(ENOUGH / size / each) or 1]
    values: list[np.ndarray] = []
    for test in progress(held_out, "Tuning"):
        problem = Problem.from_samples(X[:, :, ~test], D[:, :, ~test], weights=weights)
        score = partial(held_out_error, X[:, :, test], D[:, :, test]) if criterion == "cv" else bic
        # The first fold finds where each path ends, so that only one fold's Gram matrices are held at a time.
        walked = [_walk(problem, path, ~test, score, not values, pool) for path in paths]
        paths = [path[: len(found)] for path, found in zip(paths, walked, strict=True)]
        values.append(np.concatenate(walked))
    return tuning_table([point for path in paths for point in path], np.mean(values, axis=0), criterion)


def _paths(
    X: np.ndarray, D: np.ndarray, weights: np.ndarray | None, alpha: float | None, beta: float | None
) -> list[Path]:
    gradient = np.abs(D @ X.swapaxes(1, 2))
    if weights is not None:
        gradient /= np.where(weights > 0, weights, np.inf)
    grid = (gradient.max() or 1.0) * STEPS
    if len(X) == 1:
        beta = beta or 0.0  # a single interval has no changes to penalise
    if alpha is None:
        return [[(a, a * r) for a in grid] for r in RATIOS] if beta is None else [[(a, beta) for a in grid]]
    if beta is None:
        return [[(alpha, b) for b in (*grid, 0.0)]]
    return [[(alpha, beta)]]


def _walk(
    problem: Problem, path: Path, train: np.ndarray, score: Callable[[Solution], float], may_stop: bool, pool: Map
) -> list[float]:
    """Score each point, starting from the one before. The penalties shrink with the share of clusters in `train`."""
    values: list[float] = []
    start, worse, share = None, 0, train.mean()
    for alpha, beta in path:
        solution = solve_exact(problem, share * alpha, share * beta, tol=1e-3, start=start, pool=pool)
        values.append(score(solution))
        start = solution.coefficients
        worse = worse + 1 if values[-1] > min(values) + 1e-4 * abs(min(values)) else 0
        freedom = np.count_nonzero((np.diff(start, axis=1, prepend=0) != 0) & (start != 0)) / len(start)
        saturated = freedom > 0.75 * train.sum() * len(problem.gram)
        if may_stop and (saturated or worse >= (1 if freedom > DENSE else PATIENCE)):
            break
    return values
