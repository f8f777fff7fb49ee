"""The paper's Eq. 6 on paired clusters."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas as pd

from ..._log import logger, progress
from ..._parallel import Map, inline
from ..._solver.admm import solve_admm
from ..._solver.exact import solve_exact
from ..._solver.problem import Problem, Solution
from ..result import tuning_table
from .options import check_options
from .tuning import tune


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
    """Solve Eq. 6 on times × genes × clusters, tuning each penalty that is None; also return the table of tuning.

    `regulators` are positions of genes, and `weights` is genes × regulators. It warns if the solver does not converge.
    """
    check_options(alpha, beta, solver, criterion, tol)
    X, D = Y[:-1] if regulators is None else Y[:-1, regulators], np.diff(Y, axis=0)
    tuning = tuning_table([], [], criterion)
    if alpha is None or beta is None:
        tuning = tune(X, D, weights, alpha, beta, criterion if Y.shape[2] > 1 else "bic", pool)
        alpha, beta = map(float, tuning.loc[tuning["chosen"], ["alpha", "beta"]].iloc[0])
        logger.info("Tuning chose alpha=%.3g and beta=%.3g.", alpha, beta)
    problem = Problem.from_samples(X, D, weights=weights)
    if solver == "exact":
        solution = solve_exact(problem, alpha, beta, tol=tol or 1e-6, pool=partial(_with_bar, pool))
    else:
        solution = solve_admm(problem, alpha, beta, preconditioned=solver == "padmm", tol=tol or 0.01)
    solution.warn_if_unfinished(solver)
    return solution, tuning


def _with_bar(pool: Map, function: Callable, items: Iterator) -> Iterator:
    blocks = list(items)
    return iter(progress(pool(function, blocks), "Solving", len(blocks)))
