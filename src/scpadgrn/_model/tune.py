"""The paper's Eq. 6 on paired clusters: choose the penalties, and solve."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas as pd

from .._log import logger, progress
from .._parallel import Map, inline
from .._solver.admm import solve_admm
from .._solver.exact import solve_exact
from .._solver.problem import Problem, Solution

SOLVERS = ("exact", "padmm", "admm")
CRITERIA = ("cv", "bic")
STEPS = np.logspace(0, -11, 34)
"""A path of penalties, as shares of the one that leaves the networks empty."""
RATIOS = (0.1, 1.0, 10.0)
"""β / α: one path for each, when both are tuned."""
PATIENCE = 2
"""A path ends after this many steps that fail to improve the criterion."""
FOLDS = 5
MAX_TARGETS = 100
"""Tuning uses a sample of this many targets."""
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
    tuning = _surface([], [], criterion)
    if alpha is None or beta is None:
        tuning = _tune(X, D, weights, alpha, beta, criterion if Y.shape[2] > 1 else "bic", pool)
        alpha, beta = map(float, tuning.loc[tuning["chosen"], ["alpha", "beta"]].iloc[0])
        logger.info("Tuning chose alpha=%.3g and beta=%.3g.", alpha, beta)
    problem = Problem.from_samples(X, D, weights=weights)
    if solver == "exact":
        solution = solve_exact(problem, alpha, beta, tol=tol or 1e-6, pool=partial(_with_bar, pool))
    else:
        solution = solve_admm(problem, alpha, beta, preconditioned=solver == "padmm", tol=tol or 0.01)
    if not solution.converged:
        warnings.warn(
            f"The {solver!r} solver did not converge in {solution.n_iter} iterations: its relative duality gap is "
            f"{solution.gap:.2g}. Raise alpha or tol.",
            RuntimeWarning,
            stacklevel=3,
        )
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
    # Targets at even ranks of their size stand for all, whatever the order of the genes.
    by_size = np.argsort(np.einsum("tik,tik->i", D, D), kind="stable")
    sample = by_size[
        ((np.arange(min(len(by_size), MAX_TARGETS)) + 0.5) * max(1, len(by_size) / MAX_TARGETS)).astype(int)
    ]
    D, weights = D[:, sample], None if weights is None else weights[sample]
    paths = _paths(X, D, weights, alpha, beta)
    clusters = np.arange(X.shape[2])
    folds = min(FOLDS, len(clusters))
    held_out = [clusters % folds == fold for fold in range(folds)] if criterion == "cv" else [clusters < 0]
    values = []
    for test in progress(held_out, "Tuning"):
        problem = Problem.from_samples(X[:, :, ~test], D[:, :, ~test], weights=weights)
        score = partial(_test_error, X[:, :, test], D[:, :, test]) if criterion == "cv" else _bic
        # The first fold finds where each path ends, so that only one fold's Gram matrices are held at a time.
        walked = [_walk(problem, path, 1 - test.mean(), score, not values, pool) for path in paths]
        paths = [path[: len(found)] for path, found in zip(paths, walked, strict=True)]
        values.append(np.concatenate(walked))
    mean = np.sum(values, axis=0) / (D.size if criterion == "cv" else 1)
    return _surface([point for path in paths for point in path], mean, criterion)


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
    problem: Problem, path: Path, share: float, score: Callable[[Solution], float], may_stop: bool, pool: Map
) -> list[float]:
    """Score each point, starting from the last. The penalties shrink with the `share` of clusters that is fitted."""
    values: list[float] = []
    start, worse = None, 0
    for alpha, beta in path:
        solution = solve_exact(problem, share * alpha, share * beta, tol=1e-3, start=start, pool=pool)
        values.append(score(solution))
        start = solution.coefficients
        worse = worse + 1 if values[-1] > min(values) + 1e-4 * abs(min(values)) else 0
        if may_stop and worse == PATIENCE:
            break
    return values


def _test_error(X: np.ndarray, D: np.ndarray, solution: Solution) -> float:
    return float(np.sum((D - solution.networks @ X) ** 2))


def _bic(solution: Solution) -> float:
    """The paper's BIC: the log of the objective, less the log of the number of negligible entries."""
    size = np.abs(solution.networks)
    negligible = np.count_nonzero(size <= NEGLIGIBLE * size.max(axis=(1, 2), keepdims=True))
    return float(np.log(max(solution.objective, np.finfo(float).tiny)) - np.log(max(negligible, 1)))


def _surface(points: Path, values: np.ndarray | list[float], criterion: str) -> pd.DataFrame:
    table = pd.DataFrame(points, columns=["alpha", "beta"], dtype=float)
    table = table.assign(criterion=criterion, value=np.asarray(values, dtype=float))
    return table.assign(chosen=table["value"].rank(method="first") == 1)
