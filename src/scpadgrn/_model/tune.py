"""The paper's Eq. 6 on paired clusters: choose the penalties, and solve."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas as pd

from .._log import logger, progress
from .._parallel import Map, inline
from .._solver.admm import solve_admm
from .._solver.exact import solve_exact
from .._solver.problem import Problem, Solution
from .sampling import spread

SOLVERS = ("exact", "padmm", "admm")
CRITERIA = ("cv", "bic")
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
NEGLIGIBLE = 0.01
"""The paper's δ: the BIC counts the entries under this share of their interval's largest."""

Path = list[tuple[float, float]]


def fit_clusters(
    Y: np.ndarray,
    *,
    regulators: np.ndarray | None = None,
    weights: np.ndarray | None = None,
    alpha: float | None = None,
    beta: float | None = None,
    solver: str = "exact",
    criterion: str = "cv",
    tol: float | None = None,
    pool: Map = inline,
) -> tuple[Solution, pd.DataFrame]:
    """Solve Eq. 6 on times × genes × clusters, tuning each penalty that is None; also return the tuning surface.

    `regulators` are positions of genes, and `weights` is genes × regulators. It warns if the solver does not converge.
    """
    check_options(alpha, beta, solver, criterion, tol)
    X, D = Y[:-1] if regulators is None else Y[:-1, regulators], np.diff(Y, axis=0)
    tuning = surface([], [], criterion)
    if alpha is None or beta is None:
        tuning = _tune(X, D, weights, alpha, beta, criterion if Y.shape[2] > 1 else "bic", pool)
        alpha, beta = map(float, tuning.loc[tuning["chosen"], ["alpha", "beta"]].iloc[0])
        logger.info("Tuning chose alpha=%.3g and beta=%.3g.", alpha, beta)
    problem = Problem.from_samples(X, D, weights=weights)
    if solver == "exact":
        solution = solve_exact(problem, alpha, beta, tol=tol or 1e-6, pool=partial(_with_bar, pool))
    else:
        solution = solve_admm(problem, alpha, beta, preconditioned=solver == "padmm", tol=tol or 0.01)
    solution.warn_if_unfinished(solver)
    return solution, tuning


def check_options(alpha: float | None, beta: float | None, solver: str, criterion: str, tol: float | None) -> None:
    for name, choice, choices in ("solver", solver, SOLVERS), ("criterion", criterion, CRITERIA):
        if choice not in choices:
            raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {choice!r}.")
    for name, value in ("alpha", alpha), ("beta", beta), ("tol", tol):
        if not isinstance(value, int | float | np.integer | np.floating | None):
            raise TypeError(f"{name} must be a number or None, not {value!r}.")
        if value is not None and not 0 <= value < np.inf:
            raise ValueError(f"{name} must be finite and not negative, not {value}.")
    if tol == 0:
        raise ValueError("tol must be above 0, or None for the solver's default.")


def _with_bar(pool: Map, function: Callable, items: Iterator) -> Iterator:
    blocks = list(items)
    return iter(progress(pool(function, blocks), "Solving", len(blocks)))


def _tune(
    X: np.ndarray,
    D: np.ndarray,
    weights: np.ndarray | None,
    alpha: float | None,
    beta: float | None,
    criterion: str,
    pool: Map,
) -> pd.DataFrame:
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
        score = partial(_test_error, X[:, :, test], D[:, :, test]) if criterion == "cv" else _bic
        # The first fold finds where each path ends, so that only one fold's Gram matrices are held at a time.
        walked = [_walk(problem, path, ~test, score, not values, pool) for path in paths]
        paths = [path[: len(found)] for path, found in zip(paths, walked, strict=True)]
        values.append(np.concatenate(walked))
    return surface([point for path in paths for point in path], np.mean(values, axis=0), criterion)


def _paths(
    X: np.ndarray, D: np.ndarray, weights: np.ndarray | None, alpha: float | None, beta: float | None
) -> list[Path]:
    pull = np.abs(D @ X.swapaxes(1, 2))
    if weights is not None:
        pull /= np.where(weights > 0, weights, np.inf)
    grid = (pull.max() or 1.0) * STEPS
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


def _test_error(X: np.ndarray, D: np.ndarray, solution: Solution) -> float:
    return float(np.mean((D - solution.networks @ X) ** 2))


def _bic(solution: Solution) -> float:
    """The paper's BIC: the log of the objective, less the log of the number of negligible entries."""
    size = np.abs(solution.networks)
    negligible = np.count_nonzero(size <= NEGLIGIBLE * size.max(axis=(1, 2), keepdims=True))
    return float(np.log(max(solution.objective, np.finfo(float).tiny)) - np.log(negligible or 1))


def surface(points: Path, values: np.ndarray | list[float], criterion: str) -> pd.DataFrame:
    """The table of tuning, in which the lowest value is chosen."""
    table = pd.DataFrame(points, columns=["alpha", "beta"], dtype=float)
    table = table.assign(criterion=criterion, value=np.asarray(values, dtype=float))
    return table.assign(chosen=table["value"].rank(method="first") == 1)
