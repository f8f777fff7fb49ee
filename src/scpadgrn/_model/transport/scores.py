"""Score the pairs of fitted targets."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from ..._solver.problem import Problem, Solution
from .regression import Design, Targets
from .settings import Settings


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
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(*(np.concatenate([vars(part)[name] for part in parts], axis=-1) for name in vars(parts[0])))

    def take(self, chosen: np.ndarray) -> Self:
        return type(self)(*(field[..., chosen] for field in vars(self).values()))


def score_pooled(
    design: Design, targets: Targets, pooled: Problem, effect: np.ndarray, settings: Settings
) -> tuple[np.ndarray, np.ndarray]:
    """Targets × sources: the scores of the pooled `effect`, and the factors that turn effects into strengths."""
    lagged, spread = pooled.cross[:, 0], np.sqrt(design.pooled_gram.diagonal())
    residual = lagged - sparse.csr_array(effect) @ design.pooled_gram
    unit = np.where((effect + residual) * lagged < 0, settings.discord, 1) * spread / spread[targets.rows, None]
    return (np.abs(effect) + settings.residual_weight * _inverse(targets.weights) * np.abs(residual)) * unit, unit


def list_pairs(
    design: Design,
    targets: Targets,
    problem: Problem,
    solution: Solution,
    score: np.ndarray,
    unit: np.ndarray,
    n_scored: int,
) -> Pairs:
    """Each target keeps the non-zero pairs of A(t), and its `n_scored` best by the pooled `score`."""
    listed = np.count_nonzero(solution.coefficients, axis=1) > 0
    best = np.argpartition(-score, min(n_scored, score.shape[1] - 1), axis=1)[:, :n_scored]
    np.put_along_axis(listed, best, True, axis=1)
    rows, columns = pair = np.nonzero(listed & np.isfinite(targets.weights))
    effects, squares = solution.networks[:, rows, columns], design.gram[:, columns, columns]
    evidence = problem.cross[rows, :, columns].T + effects * squares
    for t, network in enumerate(solution.networks):
        evidence[t] -= (sparse.csr_array(network) @ design.gram[t])[pair]
    return Pairs(
        target=design.genes[targets.rows[rows]],
        source=design.genes[columns],
        effect=effects * (design.scale[targets.rows[rows]] / design.scale[columns]),
        strength=np.abs(effects) * unit[pair] * design.presence[:, columns],
        evidence=evidence
        * (unit[pair] * _inverse(targets.weights[pair]))
        * design.presence[:, columns]
        / design.counts[:, None],
        pooled=score[pair],
    )


def _inverse(weights: np.ndarray) -> np.ndarray:
    return 1 / np.where(weights, weights, np.inf)
