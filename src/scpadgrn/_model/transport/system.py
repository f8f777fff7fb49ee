"""The regression of each time point on the one before, in standard units, up to the coupling between them."""

from dataclasses import dataclass

import numpy as np

from ..prior import Prior
from .moments import Moments
from .moments.corrections import allow_for_stray_cells, shrink, standardise
from .penalties import pair_weights
from .settings import Settings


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


def build_system(moments: Moments, prior: Prior | None, settings: Settings) -> System:
    """Correct the moments, and weight the intervals, the shifts of the means and the pairs."""
    starts = moments.covariances[:-1].diagonal(0, 1, 2)
    presence = np.minimum(1, settings.presence * np.sqrt(starts / (moments.variances + 1e-30)))
    moments = standardise(allow_for_stray_cells(moments, settings), settings)

    counts, means = moments.counts, moments.means
    shares = 1 / (1 / counts[:-1] + 1 / counts[1:])
    shares /= shares.sum()
    before, after = means[:-1] - shares @ means[:-1], means[1:] - shares @ means[1:]
    weights = pair_weights(moments, before * np.sqrt(2 * shares)[:, None], prior, settings)
    trend = np.sqrt(_trend_weight(len(shares), shares @ before[:, : moments.n_regulators] ** 2, settings))
    return System(
        genes=moments.genes,
        n_cells=int(counts.sum()),
        scale=moments.scale,
        shares=shares,
        covariances=shrink(moments, settings).covariances,
        presence=presence,
        before=trend * before,
        after=trend * after,
        weights=weights,
    )


def _trend_weight(n_intervals: int, movement: np.ndarray, settings: Settings) -> float:
    n_moving, few = movement.sum() ** 2 / (movement @ movement + 1e-30), settings.moving_regulators
    return min(1.0, settings.trend_weight * n_intervals) * few / max(n_moving, few)
