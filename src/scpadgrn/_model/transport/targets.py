"""Fit targets once the time points are linked: one network for all intervals, then A(t) around it."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from ..._solver.exact import solve_exact
from ..._solver.problem import Problem, Solution
from .orient import Links
from .system import System

RELIEF = 8.0
"""In A(t), a pair's penalties are divided by 1 + RELIEF × its pooled effect over the tuned α."""
DISCORD = 0.3
"""Scores are multiplied by this where an effect's sign is opposite to the plain lagged correlation's."""
HINT = 0.1
"""The weight in a score of the evidence that the penalty held back, which ranks the pairs of weight zero."""
MAX_SCORED = 250_000
"""Up to this many pairs are all scored. Beyond it each target keeps its best, and no fewer than MIN_SCORED."""
MIN_SCORED = 30


@dataclass(frozen=True)
class Targets:
    """Some rows of the problem."""

    genes: np.ndarray
    cross: np.ndarray
    """Targets × intervals × regulators, within time points."""
    trend: np.ndarray
    """Targets × intervals: the responses' means."""
    total: np.ndarray
    """A bound on each response's mean square."""
    spread: np.ndarray
    """Each gene's standard deviation over all times."""
    weights: np.ndarray

    @classmethod
    def select(cls, system: System, links: Links, genes: np.ndarray) -> "Targets":
        slope, variances = links.persistence[:, genes], system.variances[:, genes]
        trend = system.after[:, genes] - slope * system.before[:, genes]
        total = system.shares @ ((np.sqrt(variances[1:]) + slope * np.sqrt(variances[:-1])) ** 2 + trend**2)
        spread = np.sqrt(system.shares @ (variances[:-1] + system.before[:, genes] ** 2))
        return cls(genes, links.cross.transpose(1, 0, 2)[genes], trend.T, total, spread, system.weights[genes])


@dataclass(frozen=True)
class Pairs:
    """Scored pairs, in standard units. Arrays with two axes are intervals × pairs."""

    target: np.ndarray
    source: np.ndarray
    effect: np.ndarray
    """The fitted coefficient. A gene's own is listed too."""
    strength: np.ndarray
    """Its size, on a scale that compares between pairs."""
    evidence: np.ndarray
    """The unpenalised partial covariance, signed, on the same scale."""
    pooled: np.ndarray
    """The score in the one network for all intervals."""


class Design:
    """What all targets share."""

    def __init__(self, system: System, tuned_alpha: float) -> None:
        self.regulators, self.shares, self.tuned_alpha = system.regulators, system.shares, tuned_alpha
        self.n_scored = max(MIN_SCORED, MAX_SCORED // len(system.scale))
        before = system.before[:, self.regulators]
        self.trend = self.shares[:, None] * before
        between = before.T @ self.trend
        self.gram = np.empty((len(before), *between.shape))
        for t, gram in enumerate(self.gram):
            np.add(system.among_regulators(t), between, out=gram)
            gram *= len(before) * self.shares[t]
        self.pooled_gram = self.gram.mean(axis=0)

    def problems(self, targets: Targets, alpha: float) -> tuple[Problem, Problem, np.ndarray]:
        """The pooled problem, the problem for A(t) that its solution weights, and that solution."""
        n_intervals = len(self.shares)
        cross = targets.cross + (targets.trend @ self.trend)[:, None]
        cross *= (n_intervals * self.shares)[:, None]
        pooled = Problem(self.pooled_gram[None], cross.mean(axis=1, keepdims=True), targets.total, targets.weights)
        effect = solve_exact(pooled, alpha, 0).networks[0]
        # One interval is √intervals times as noisy as all together.
        weights = targets.weights * np.sqrt(n_intervals) / (1 + RELIEF / self.tuned_alpha * np.abs(effect))
        return pooled, Problem(self.gram, cross, n_intervals * targets.total, weights), effect

    def fit(self, alpha: float, beta: float, targets: Targets) -> tuple[Pairs, Solution]:
        """The scored pairs, and the solver's report without its coefficients."""
        pooled, problem, effect = self.problems(targets, alpha)
        solution = solve_exact(problem, alpha, beta)
        lagged = pooled.cross[:, 0]
        held_back = lagged - sparse.csr_array(effect) @ self.pooled_gram
        unit = np.sqrt(self.pooled_gram.diagonal()) / targets.spread[:, None]
        unit[(effect + held_back) * lagged < 0] *= DISCORD
        ease = 1 / np.where(targets.weights > 0, targets.weights, np.inf)
        score = (np.abs(effect) + HINT * ease * np.abs(held_back)) * unit

        listed = solution.coefficients.any(axis=1)
        best = np.argpartition(-score, min(self.n_scored, score.shape[1] - 1), axis=1)[:, : self.n_scored + 1]
        np.put_along_axis(listed, best, True, axis=1)
        rows, columns = pair = np.nonzero(listed & np.isfinite(targets.weights))
        effects = solution.networks[:, rows, columns]
        evidence = problem.cross[rows, :, columns].T + effects * self.gram[:, columns, columns]
        for t, network in enumerate(solution.networks):
            evidence[t] -= (sparse.csr_array(network) @ self.gram[t])[pair]
        evidence *= (unit * ease)[pair] / (len(self.shares) * self.shares[:, None])
        found = Pairs(
            targets.genes[rows], self.regulators[columns], effects, np.abs(effects) * unit[pair], evidence, score[pair]
        )
        return found, replace(solution, coefficients=np.empty((0, 0, 0)))
