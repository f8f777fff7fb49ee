"""What the pooled network and the tests say of each pair: is it direct, and which way does it point?"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special

from ..network import SURE
from .orient import Pooled
from .regression import Regression
from .settings import Settings
from .study import Tests


@dataclass(frozen=True)
class Evidence:
    """Matrices of a block's genes × regulators."""

    score: np.ndarray
    """The pooled effect in standard deviations, and a little of what the penalty held back."""
    support: np.ndarray
    """The factor in that score for covariation within time points."""
    direct: np.ndarray
    """Whether the pair may be called: this way round, and not as the echo of a stronger edge."""
    log_odds: np.ndarray
    """That the regulator acts on the gene, and not the reverse."""

    @classmethod
    def of(cls, regression: Regression, pooled: Pooled, tests: Tests, settings: Settings) -> Self:
        z, residual = tests.z, pooled.held_back / regression.gram.diagonal()
        strength = (np.abs(pooled.effect) + np.abs(residual)) * pooled.unit * ((pooled.effect + residual) * z > 0)
        log_odds, forward = _orientation(regression, strength, tests, settings)
        backed = np.exp(settings.score_power * tests.log_ratio)
        strongest = np.max(strength * special.expit(2 * (np.abs(z) - tests.cutoff)), axis=1, keepdims=True)
        direct = forward & (strength * backed > settings.direct_share * strongest)

        weights, typical = regression.system.weights, settings.typical_effect
        held_back = np.abs(pooled.held_back) / np.where(weights, weights, np.inf)
        score = (np.abs(pooled.effect) + settings.residual_weight * held_back) * pooled.unit
        support = settings.unsupported + (1 - settings.unsupported) * special.expit(np.abs(z) - min(tests.cutoff, 3))
        support *= backed * np.sqrt(1.25 * typical / (score.max(axis=1, keepdims=True) + 0.25 * typical))
        return cls(score * support, support, direct, log_odds)


def _orientation(
    regression: Regression, strength: np.ndarray, tests: Tests, settings: Settings
) -> tuple[np.ndarray, np.ndarray]:
    """Each pair's log odds against its reverse, and whether it leads or both are strong.

    Only the passage of time orients a pair, so a course with no change leaves it open, unless that was measured.
    """
    system, (n_genes, n) = regression.system, strength.shape
    reverse = np.zeros(strength.shape)
    reverse[:n] = strength[:n].T
    measured = np.zeros(n_genes, np.float32) if tests.reading is None else tests.reading.orients
    per_error = settings.direction_slope / np.sqrt(1 / system.n_cells + settings.direction_error**2)
    certainty = per_error * np.maximum(_change(regression), np.maximum.outer(measured, measured[:n]))

    log_odds = certainty * (strength - reverse)
    log_odds[:n] += tests.log_ratio[:n] - tests.log_ratio[:n].T
    log_odds[n:] = np.inf
    log_odds[:n][~np.isfinite(system.weights[:n].T)] = np.inf

    lead = np.where(log_odds, log_odds, strength - reverse)
    mutual = (strength >= settings.direct_share * reverse) & (certainty * strength >= 2 * special.logit(SURE))
    return log_odds, (lead > 0) | ((lead == 0) & (np.tri(n_genes, n) > 0)) | mutual


def _change(regression: Regression) -> np.ndarray:
    """From 0 to 1: how far the means of two genes move over time beyond chance, by their χ² against its 99.9% point."""
    moments = regression.system.moments
    moved = moments.means - moments.counts @ moments.means / moments.counts.sum()
    chi2, chance = moments.counts @ moved**2, special.chdtri(2 * (len(moved) - 1), 0.001)
    return 1 - chance / np.maximum(chi2[:, None] + chi2[: moments.n_regulators], chance)
