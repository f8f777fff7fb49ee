"""Fit targets once the time points are coupled: one network for all intervals, then A(t) around it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..._solver.exact import solve_exact
from ..._solver.problem import Problem
from .settings import Settings
from .system import System


@dataclass(frozen=True)
class Targets:
    """Some rows of a block's problem."""

    rows: np.ndarray
    lagged: np.ndarray
    """Targets × intervals × sources: the coupling's Cov(y, x)."""
    weights: np.ndarray

    @classmethod
    def select(cls, system: System, lagged: np.ndarray, rows: np.ndarray) -> Self:
        return cls(rows, lagged.swapaxes(0, 1)[rows], system.weights[rows])


class Design:
    """What all of a block's targets share. Each interval's loss counts in proportion to its cells, 1 on average."""

    def __init__(self, system: System, tuned_alpha: float, settings: Settings) -> None:
        self.genes, self.scale, self.total = system.genes, system.scale, system.total
        self.before, self.after, self.counts = system.before, system.after, len(system.shares) * system.shares
        self.presence, self.adaptivity = system.presence, settings.adaptivity / tuned_alpha
        self.gram = np.empty(system.covariances[1:].shape)
        for gram, covariance, mean, count in zip(self.gram, system.covariances, self.before, self.counts, strict=False):
            np.outer(mean, mean, out=gram)
            gram += covariance
            gram *= count
        self.pooled_gram = self.gram.mean(axis=0)

    def problems(self, targets: Targets, alpha: float) -> tuple[Problem, Problem, np.ndarray]:
        """The pooled problem, the problem for A(t) that its solution weights, and that solution."""
        n_intervals, total = len(self.counts), self.total[targets.rows]
        cross = self.after.T[targets.rows, :, None] * self.before
        cross += targets.lagged
        cross *= self.counts[:, None]
        pooled = Problem(self.pooled_gram[None], cross.mean(axis=1, keepdims=True), total, targets.weights)
        effect = solve_exact(pooled, alpha, 0).networks[0]
        # One interval is √intervals times as noisy as all together.
        weights = targets.weights * np.sqrt(n_intervals) / (1 + self.adaptivity * np.abs(effect))
        return pooled, Problem(self.gram, cross, n_intervals * total, weights), effect
