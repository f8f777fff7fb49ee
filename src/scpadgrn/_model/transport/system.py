"""The regression of each time point on the one before, in standard units, up to the link between them."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from ..prior import Prior
from .moments import Moments

RIDGE = 0.01
"""Added to each variance, so that twin and silent genes leave the covariances invertible."""
STRAY_CELLS = 3
"""Each variance is raised by what this many more outlying cells would add. Otherwise two genes that are seen in a
few cells correlate strongly whenever they share one."""
PRESENCE = 1.5
"""A regulator counts as present in full once its standard deviation is its usual one over this."""
BORROWING = 1.0
"""A time point's covariances borrow from all times' as much as this many cells for each gene would tell."""
TREND_WEIGHT = 0.07
"""For each interval, how much the shifts of the means count beside the covariation of cells; 1 in all at most."""
MOVING_REGULATORS = 15
"""When more regulators than this shift, the shifts count for less: a few means cannot tell them apart."""
PARTIAL_POWER = 0.5
"""How strongly a partial correlation lowers a pair's penalty."""


@dataclass(frozen=True)
class System:
    """One block's moments, in units of each gene's standard deviation within time points."""

    genes: np.ndarray
    """Positions in the time course."""
    n_cells: int
    scale: np.ndarray
    """Each gene's unit."""
    shares: np.ndarray
    """Each interval's share of the loss, by its numbers of cells."""
    covariances: np.ndarray
    """Times × genes × genes."""
    presence: np.ndarray
    """Intervals × genes: 1, or less for a gene that hardly varies at the start, as a silent one does not."""
    before: np.ndarray
    """Intervals × genes: the means at each start, centred over intervals and weighted."""
    after: np.ndarray
    """The same at each end."""
    weights: np.ndarray
    """Targets × sources: each pair's penalty weight. 0 on the diagonal, and infinite for a pair that is ruled out."""

    @property
    def total(self) -> np.ndarray:
        """Each gene's mean square as a response."""
        return self.shares @ (self.covariances[1:].diagonal(0, 1, 2) + self.after**2)


def standardise(moments: Moments, prior: Prior | None = None) -> System:
    """Scale and shrink the moments, whose covariances are overwritten."""
    counts, covariances, n_genes = moments.counts, moments.covariances, len(moments.genes)
    by_cells, own = counts / counts.sum(), np.arange(n_genes)
    variance = by_cells @ covariances.diagonal(0, 1, 2)
    doubt = STRAY_CELLS * np.minimum(moments.fourth / (counts.sum() * variance + 1e-30), variance)
    presence = np.minimum(1, PRESENCE * np.sqrt(covariances[:-1].diagonal(0, 1, 2) / (variance + 1e-30)))
    covariances[:, own, own] += doubt
    # The floor serves genes that change only between time points.
    scale = np.sqrt(np.maximum(variance + doubt, 0.01 * moments.means.var(axis=0)))
    scale[scale <= 1e-5 * (1 + np.abs(moments.means).max(axis=0))] = 1  # constant, but for rounding
    covariances /= np.outer(*[scale.astype(np.float32)] * 2)

    pooled = average(covariances, by_cells)
    for covariance, borrowed in zip(covariances, BORROWING * n_genes / (BORROWING * n_genes + counts), strict=True):
        covariance += float(borrowed) * (pooled - covariance)
        covariance[own, own] += RIDGE

    shares = 1 / (1 / counts[:-1] + 1 / counts[1:])
    shares /= shares.sum()
    means = moments.means / scale
    before, after = means[:-1] - shares @ means[:-1], means[1:] - shares @ means[1:]

    trend = (before * np.sqrt(2 * shares)[:, None]).astype(np.float32)
    partial = np.abs(_partial_correlations(pooled + trend.T @ trend))
    weights = (1 + partial * float(np.sqrt(counts.sum()))) ** -PARTIAL_POWER
    weights[:, moments.n_regulators :] = np.inf
    if prior is not None:
        weights[:, : moments.n_regulators] *= prior.factors(moments.genes, partial[:, : moments.n_regulators])
    weights[own, own] = 0

    weight = np.sqrt(_trend_weight(len(shares), shares @ before[:, : moments.n_regulators] ** 2))
    return System(
        moments.genes, int(counts.sum()), scale, shares, covariances, presence, weight * before, weight * after, weights
    )


def average(matrices: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Entry by entry, so that symmetry is kept to the last bit."""
    return np.einsum("t,tij->ij", (weights / weights.sum()).astype(np.float32), matrices)


def _trend_weight(n_intervals: int, movement: np.ndarray) -> float:
    n_moving = movement.sum() ** 2 / (movement @ movement + 1e-30)
    return min(1.0, TREND_WEIGHT * n_intervals) * MOVING_REGULATORS / max(n_moving, MOVING_REGULATORS)


def _partial_correlations(covariance: np.ndarray) -> np.ndarray:
    np.fill_diagonal(covariance, 1.05 * covariance.diagonal() + RIDGE)
    precision = linalg.inv(covariance, check_finite=False)
    root = np.sqrt(precision.diagonal())
    return -precision / np.outer(root, root)
