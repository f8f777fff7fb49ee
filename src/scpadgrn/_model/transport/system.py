"""The regression of each time point on the one before, in standard units, up to the link between them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import linalg

from ..prior import Prior
from .moments import Moments, average
from .settings import Settings
from .study import Tests


@dataclass(frozen=True)
class System:
    """With x a cell at the start of an interval and y its descendant, the loss of target i is

        Σₜ shareₜ [E (yᵢ − Aᵢ(t) x)² + w (μᵢ(t+1) − Aᵢ(t) μ(t))² + Σₚ (vₚᵢ − Aᵢ(t) uₚ)²],

    over centred cells, over means μ that are centred across intervals and count by a small weight w, and over the
    shifts of perturbations p.
    """

    moments: Moments
    shares: np.ndarray
    """Each interval's share of the loss: by the harmonic mean of its two numbers of cells."""
    before: np.ndarray
    """Intervals × genes: √w μ(t)."""
    after: np.ndarray
    """√w μ(t+1)."""
    cause: np.ndarray
    """Perturbations × genes: u."""
    effect: np.ndarray
    """v."""
    weights: np.ndarray
    """Genes × regulators: each pair's penalty weight. 0 on the diagonal, and infinite for a pair that is ruled out."""

    @classmethod
    def of(cls, moments: Moments, tests: Tests, prior: Prior | None, settings: Settings) -> Self:
        counts, means, n = moments.counts, moments.means, moments.n_regulators
        shares = 1 / (1 / counts[:-1] + 1 / counts[1:])
        shares /= shares.sum()
        before, after = means[:-1] - shares @ means[:-1], means[1:] - shares @ means[1:]
        weights = _penalty_weights(moments, before * np.sqrt(2 * shares)[:, None], prior, settings)
        root = np.sqrt(_trend_weight(len(shares), shares @ before[:, :n] ** 2, settings))
        weights /= np.exp(settings.penalty_power * tests.log_ratio)
        screen = tests.perturbations.observations(moments, settings) if tests.perturbations else (means[:0],) * 2
        return cls(moments, shares, root * before, root * after, *screen, weights)

    @property
    def n_cells(self) -> float:
        return float(self.moments.counts.sum())


def _penalty_weights(moments: Moments, trend: np.ndarray, prior: Prior | None, settings: Settings) -> np.ndarray:
    """(1 + √cells |partial correlation|)^−power, from the covariances within and between time points."""
    covariance = average(moments.covariances, moments.counts) + (trend.T @ trend).astype(np.float32)
    np.fill_diagonal(covariance, 1.05 * covariance.diagonal())
    precision, n = linalg.inv(covariance, check_finite=False), moments.n_regulators
    root = np.sqrt(precision.diagonal())
    partial = np.abs(precision[:, :n]) / np.outer(root, root[:n])
    weights = (1 + partial * float(np.sqrt(moments.counts.sum()))) ** -settings.partial_power
    if prior is not None:
        weights *= prior.factors(moments.genes, partial)
    np.fill_diagonal(weights, 0)
    return weights


def _trend_weight(n_intervals: int, movement: np.ndarray, settings: Settings) -> float:
    n_moving = movement.sum() ** 2 / (movement @ movement + 1e-30)
    return min(1.0, settings.trend_weight * n_intervals) / max(1.0, n_moving / settings.moving_regulators)
