"""The lasso problems of a linked system: one network for all intervals, and A(t) around it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..._solver.problem import Problem
from .coupling import Coupling
from .moments import average
from .system import System


@dataclass(frozen=True)
class Regression:
    """A gene that is no regulator keeps a fixed share of its own value, and the regulators explain the rest."""

    system: System
    persistence: np.ndarray
    """That share. It is 0 for a regulator, whose own effect is fitted with no penalty."""
    gram: np.ndarray
    """Regulators × regulators: E x xᵀ over all intervals."""
    variances: np.ndarray
    """Each gene's E x²."""
    offset: np.ndarray
    """Genes × regulators: what the means and the persistence add to the pooled Cov(y, x)."""

    @classmethod
    def of(cls, system: System, coupling: Coupling) -> Self:
        n, covariances, shares = system.moments.n_regulators, system.moments.covariances[:-1], system.shares
        root = np.sqrt(shares)[:, None]
        before, after = np.vstack([root * system.before, system.cause]), np.vstack([root * system.after, system.effect])
        squares = average(covariances[:, :, :n], shares) + before.T @ before[:, :n]
        variances = shares @ covariances.diagonal(0, 1, 2) + np.square(before).sum(axis=0)
        persistence = (shares @ coupling.persistence() + (after * before).sum(axis=0)) / variances
        persistence[:n] = 0
        offset = after.T @ before[:, :n] - persistence[:, None] * squares
        return cls(system, persistence, squares[:n], variances, offset)

    @property
    def total(self) -> np.ndarray:
        """At least each gene's mean square as a response, which sets only the scale of the duality gap."""
        late = self.system.shares @ (self.system.moments.covariances[1:].diagonal(0, 1, 2) + self.system.after**2)
        late += np.square(self.system.effect).sum(axis=0)
        return np.square(np.sqrt(late) + np.abs(self.persistence) * np.sqrt(self.variances))

    def pooled(self, lagged: np.ndarray) -> Problem:
        """½ loss + α Σ W |A|, with one A for all intervals."""
        cross = average(lagged, self.system.shares) + self.offset
        return Problem(self.gram[None], cross[:, None], self.total, self.system.weights)

    def varying(self, lagged: np.ndarray, rows: np.ndarray, columns: np.ndarray, weights: np.ndarray) -> Problem:
        """The fused lasso for some targets and regulators. An interval counts by its share, and 1 on average."""
        system, own = self.system, self.persistence[rows, None]
        counts, covariances = (len(system.shares) * system.shares)[:, None, None], system.moments.covariances[:-1]
        x, y = system.before[:, None, columns], system.after[:, rows, None] - own * system.before[:, rows, None]
        u, v = system.cause[:, columns], system.effect[:, rows].T - own * system.cause[:, rows].T
        gram = np.empty((len(counts), len(columns), len(columns)))
        for t, covariance in enumerate(covariances):
            observed = np.vstack([x[t], u])
            gram[t] = counts[t] * (covariance[np.ix_(columns, columns)] + observed.T @ observed)
        cross = lagged[:, rows[:, None], columns] - own * covariances[:, rows[:, None], columns] + y * x + v @ u
        return Problem(gram, (counts * cross).swapaxes(0, 1), len(counts) * self.total[rows], weights)
