"""A(t): the fused lasso on each target's candidates, with lower penalties for the edges of the pooled network."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
import pandas as pd

from ..._parallel import Map
from ..._solver.exact import solve_exact
from ..._solver.problem import Problem, Solution
from ..result import tuning_table
from ..sampling import spread
from .evidence import Evidence
from .orient import Pooled
from .regression import Regression
from .settings import Settings

TASK_TARGETS = 8
TUNED_TARGETS = 96


@dataclass(frozen=True)
class Intervals:
    """A block's candidates, each regulator with itself among them."""

    regression: Regression
    lagged: np.ndarray
    weights: np.ndarray
    """Genes × regulators: the penalty weights, infinite for a pair that is no candidate."""

    @classmethod
    def of(
        cls,
        regression: Regression,
        pooled: Pooled,
        evidence: Evidence,
        likely: np.ndarray,
        own: np.ndarray,
        settings: Settings,
    ) -> Self:
        """`likely` marks the direct pairs that some rate might call, and `own` the genes to fit."""
        chosen, n = (pooled.effect != 0) | likely, len(regression.gram)
        best = np.argpartition(-evidence.score, min(settings.candidates, n) - 1, axis=1)[:, : settings.candidates]
        np.put_along_axis(chosen, best, True, axis=1)
        chosen[:n] |= chosen[:n].T | np.eye(n, dtype=bool)
        # One interval is √intervals times as noisy as all together.
        weights = regression.system.weights * np.sqrt(len(pooled.lagged))
        weights /= 1 + settings.adaptivity / pooled.tuned_alpha * np.abs(pooled.effect)
        weights[likely & (np.abs(pooled.effect) < pooled.tuned_alpha)] /= settings.direct_discount
        return cls(regression, pooled.lagged, np.where(chosen & own[:, None], weights, np.inf))

    @property
    def pairs(self) -> tuple[np.ndarray, ...]:
        """The candidates' rows and columns."""
        return np.nonzero(np.isfinite(self.weights))

    @property
    def targets(self) -> np.ndarray:
        return np.flatnonzero(np.isfinite(self.weights).any(axis=1))

    def problem(self, rows: np.ndarray) -> Problem:
        """For these targets, and the regulators that are a candidate of any."""
        columns = np.flatnonzero(np.isfinite(self.weights[rows]).any(axis=0))
        return self.regression.varying(self.lagged, rows, columns, self.weights[np.ix_(rows, columns)])

    def solve(self, alpha: float, beta: float, pool: Map) -> tuple[np.ndarray, np.ndarray, Solution]:
        """As intervals × `pairs`, the effects, and the partial covariances that would give them with no penalty."""
        tasks = _tasks(self.targets)
        effects, partials, solutions = zip(*pool(partial(_solve, self, alpha, beta), tasks), strict=True)
        counts = len(self.lagged) * self.regression.system.shares
        return np.hstack(effects), np.hstack(partials) / counts[:, None], Solution.join(solutions)

    def tune_beta(self, alpha: float, tuned_alpha: float, settings: Settings, pool: Map) -> pd.DataFrame:
        """Mallows' Cp on a sample of the targets, with the error variance that the tuned α stands for."""
        betas = tuned_alpha * np.array(settings.beta_ratios if len(self.lagged) > 1 else [0])
        tasks = _tasks(spread(self.targets, TUNED_TARGETS))
        variance = len(self.lagged) * (tuned_alpha / (2 * settings.noise_multiple)) ** 2
        values = np.sum(list(pool(partial(_mallows_path, self, alpha, betas, variance), tasks)), axis=0)
        return tuning_table([(alpha, beta) for beta in betas], values - values.min(), "cp")


def _tasks(rows: np.ndarray) -> list[np.ndarray]:
    return np.array_split(rows, max(1, -(-len(rows) // TASK_TARGETS)))


def _solve(
    intervals: Intervals, alpha: float, beta: float, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray, Solution]:
    problem = intervals.problem(rows)
    solution, chosen = solve_exact(problem, alpha, beta), np.isfinite(np.asarray(problem.weights))
    effects, squares = solution.networks, problem.gram.diagonal(0, 1, 2)[:, None]
    partials = problem.cross.swapaxes(0, 1) - effects @ problem.gram + effects * squares
    return effects[:, chosen], partials[:, chosen], Solution.join([solution])


def _mallows_path(
    intervals: Intervals, alpha: float, betas: np.ndarray, variance: float, rows: np.ndarray
) -> np.ndarray:
    """Twice the loss over the variance, plus twice the number of distinct non-zero levels, along a path of β."""
    problem = intervals.problem(rows)
    values, start, factors = [], None, np.asarray(problem.weights)
    for beta in betas:
        solution = solve_exact(problem, alpha, beta, start=start)
        start = solution.coefficients
        rows, columns = np.nonzero(start.any(axis=1) & (factors > 0))
        chains, weights = start[rows, :, columns], factors[rows, columns]
        steps = np.diff(chains, axis=1, prepend=0)
        penalty = weights @ (alpha * np.abs(chains).sum(axis=1) + beta * np.abs(steps[:, 1:]).sum(axis=1))
        n_levels = np.count_nonzero((np.abs(steps) > 1e-12) & (chains != 0))
        values.append(2 * (solution.objective - penalty) / variance + 2 * n_levels)
    return np.array(values)
