"""The regression of each time point on the one before, in standard units, up to the link between them."""

from dataclasses import dataclass

import numpy as np

from ..prior import Prior
from .moments import Moments

RIDGE = 0.01
"""Added to each variance, so that twin and silent genes leave the covariances invertible."""
BORROWING = 1.0
"""A time point's covariances borrow from the others' as much as this many cells for each regulator would tell."""
TREND_WEIGHT = 0.07
"""For each interval, how much the shifts of the means count beside the covariation of cells; 1 in all at most."""
PARTIAL_POWER = 0.5
"""How strongly a partial correlation lowers a pair's penalty."""


@dataclass(frozen=True)
class System:
    """Moments in units of each gene's standard deviation within time points."""

    n_cells: int
    scale: np.ndarray
    """Each gene's unit."""
    regulators: np.ndarray
    """Positions among the genes."""
    shares: np.ndarray
    """Each interval's share of the loss, by its numbers of cells."""
    variances: np.ndarray
    """Times × genes."""
    covariances: np.ndarray
    """Times × genes × regulators."""
    before: np.ndarray
    """Intervals × genes: the means at each start, centred over intervals and weighted."""
    after: np.ndarray
    """The same at each end."""
    weights: np.ndarray
    """Genes × regulators: each pair's penalty weight; 0 for a gene's effect on itself."""

    @property
    def followers(self) -> np.ndarray:
        """The genes that are only targets."""
        return np.setdiff1d(np.arange(len(self.scale)), self.regulators)

    def among_regulators(self, time: int) -> np.ndarray:
        covariance = self.covariances[time]
        return covariance if len(self.regulators) == len(covariance) else covariance[self.regulators]


def standardise(moments: Moments, prior: Prior | None = None) -> System:
    """Scale and shrink the moments, whose covariances are overwritten."""
    counts, regulators, covariances = moments.counts, moments.regulators, moments.covariances
    own = regulators, np.arange(len(regulators))
    by_cells = counts / counts.sum()
    # The floor serves genes that change only between time points.
    scale = np.sqrt(np.maximum(by_cells @ moments.variances, 0.01 * moments.means.var(axis=0)))
    scale[scale <= 1e-6 * np.abs(moments.means).max(axis=0)] = 1  # constant, but for rounding
    covariances /= np.outer(np.float32(scale), np.float32(scale[regulators]))
    variances, means = moments.variances / scale**2, moments.means / scale

    pooled, pooled_variance = np.tensordot(np.float32(by_cells), covariances, 1), by_cells @ variances
    borrowed = BORROWING * len(regulators) / (BORROWING * len(regulators) + counts)
    for covariance, share in zip(covariances, np.float32(borrowed), strict=True):
        covariance += share * (pooled - covariance)
        covariance[own] += RIDGE
    variances += borrowed[:, None] * (pooled_variance - variances) + RIDGE

    shares = 1 / (1 / counts[:-1] + 1 / counts[1:])
    shares /= shares.sum()
    before, after = means[:-1] - shares @ means[:-1], means[1:] - shares @ means[1:]
    trend = np.float32(before * np.sqrt(2 * shares)[:, None])
    pooled += trend.T @ trend[:, regulators]
    partial = _partial_correlations(pooled, pooled_variance + (trend**2).sum(axis=0), regulators)
    weights = (1 + np.abs(partial) * float(np.sqrt(counts.sum()))) ** -PARTIAL_POWER
    weights[own] = 0
    if prior is not None:
        weights *= prior.factors(regulators, np.abs(partial))
    weight = np.sqrt(min(1.0, TREND_WEIGHT * len(shares)))
    return System(
        int(counts.sum()), scale, regulators, shares, variances, covariances, weight * before, weight * after, weights
    )


def _partial_correlations(covariance: np.ndarray, variance: np.ndarray, regulators: np.ndarray) -> np.ndarray:
    """Of each gene with each regulator, given the other regulators."""
    ridge = 0.05 + PARTIAL_RIDGE * len(regulators)
    deviation = np.float32(np.sqrt(variance + 1e-12))
    correlation = covariance / np.outer(deviation, deviation[regulators])
    precision = np.linalg.inv(correlation[regulators] + ridge * np.eye(len(regulators), dtype=np.float32))
    diagonal = precision.diagonal()
    partial = np.empty_like(correlation)
    partial[regulators] = -precision / np.sqrt(np.outer(diagonal, diagonal))
    followers = np.setdiff1d(np.arange(len(variance)), regulators)
    slopes = correlation[followers] @ precision
    residual = np.maximum(1 + ridge - np.einsum("ij,ij->i", slopes, correlation[followers]), ridge)
    partial[followers] = slopes / np.sqrt(np.outer(residual, diagonal) + slopes**2)
    return partial


PARTIAL_RIDGE = 0.0
