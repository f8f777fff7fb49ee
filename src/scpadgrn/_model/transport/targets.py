"""Fit targets once the time points are linked: one network for all intervals, then A(t) around it."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from ..._solver.exact import solve_exact
from ..._solver.problem import Problem, Solution
from .system import System

RELIEF = 3.0
"""In A(t), a pair's penalties are divided by 1 + RELIEF × its pooled effect over the tuned α."""
DISCORD = 0.3
"""Scores are multiplied by this where an effect's sign is opposite to the plain lagged correlation's."""
HINT = 0.1
"""The weight in a score of the evidence that the penalty held back, which ranks the pairs of weight zero."""


@dataclass(frozen=True)
class Targets:
    """Some rows of a block's problem."""

    rows: np.ndarray
    linked: np.ndarray
    """Targets × intervals × sources."""
    weights: np.ndarray

    @classmethod
    def select(cls, system: System, linked: np.ndarray, rows: np.ndarray) -> Self:
        return cls(rows, linked.swapaxes(0, 1)[rows], system.weights[rows])


@dataclass(frozen=True)
class Pairs:
    """Scored pairs, each gene with itself among them. Arrays with two axes are intervals × pairs."""

    target: np.ndarray
    source: np.ndarray
    effect: np.ndarray
    """The slope of the target's next value on the source, in the data's units."""
    strength: np.ndarray
    """The effect's size in standard deviations, discounted where the source is all but silent."""
    evidence: np.ndarray
    """The unpenalised partial covariance, signed, on the scale of `strength`."""
    pooled: np.ndarray
    """The score in the one network for all intervals."""

    @classmethod
    def join(cls, parts: list[Self]) -> Self:
        return cls(*(np.concatenate([vars(part)[name] for part in parts], axis=-1) for name in vars(parts[0])))

    def take(self, chosen: np.ndarray) -> Self:
        return type(self)(*(field[..., chosen] for field in vars(self).values()))


@dataclass(frozen=True)
class Part:
    """The fit of some targets."""

    n_targets: int
    pairs: Pairs
    solution: Solution
    """The solver's report, without its coefficients."""


class Design:
    """What all of a block's targets share. Each interval's loss counts in proportion to its cells, 1 on average."""

    def __init__(self, system: System, tuned_alpha: float) -> None:
        self.genes, self.scale, self.total, self.tuned_alpha = system.genes, system.scale, system.total, tuned_alpha
        self.before, self.after, self.counts = system.before, system.after, len(system.shares) * system.shares
        self.presence = system.presence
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
        cross += targets.linked
        cross *= self.counts[:, None]
        pooled = Problem(self.pooled_gram[None], cross.mean(axis=1, keepdims=True), total, targets.weights)
        effect = solve_exact(pooled, alpha, 0).networks[0]
        # One interval is √intervals times as noisy as all together.
        weights = targets.weights * np.sqrt(n_intervals) / (1 + RELIEF / self.tuned_alpha * np.abs(effect))
        return pooled, Problem(self.gram, cross, n_intervals * total, weights), effect

    def fit(self, alpha: float, beta: float, n_scored: int, targets: Targets) -> Part:
        """Each target keeps its non-zero pairs and its `n_scored` best."""
        pooled, problem, effect = self.problems(targets, alpha)
        solution = solve_exact(problem, alpha, beta)
        lagged, spread = pooled.cross[:, 0], np.sqrt(self.pooled_gram.diagonal())
        held_back = lagged - sparse.csr_array(effect) @ self.pooled_gram
        unit = np.where((effect + held_back) * lagged < 0, DISCORD, 1) * spread / spread[targets.rows, None]
        ease = 1 / np.where(targets.weights, targets.weights, np.inf)
        score = (np.abs(effect) + HINT * ease * np.abs(held_back)) * unit

        listed = np.count_nonzero(solution.coefficients, axis=1) > 0
        best = np.argpartition(-score, min(n_scored, score.shape[1] - 1), axis=1)[:, :n_scored]
        np.put_along_axis(listed, best, True, axis=1)
        rows, columns = pair = np.nonzero(listed & np.isfinite(targets.weights))
        effects, squares = solution.networks[:, rows, columns], self.gram[:, columns, columns]
        evidence = problem.cross[rows, :, columns].T + effects * squares
        for t, network in enumerate(solution.networks):
            evidence[t] -= (sparse.csr_array(network) @ self.gram[t])[pair]
        found = Pairs(
            target=self.genes[targets.rows[rows]],
            source=self.genes[columns],
            effect=effects * (self.scale[targets.rows[rows]] / self.scale[columns]),
            strength=np.abs(effects) * unit[pair] * self.presence[:, columns],
            evidence=evidence * (unit * ease)[pair] * self.presence[:, columns] / self.counts[:, None],
            pooled=score[pair],
        )
        return Part(len(targets.rows), found, Solution.join([solution]))
