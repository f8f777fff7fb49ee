"""From cells to the moments that the fit needs: residuals, their sums, and corrections to those."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np


@dataclass(frozen=True)
class Moments:
    """Means and covariances by group of cells, for some regulators and then some other genes.

    A group is a time point, or one fold of a time point.
    """

    genes: np.ndarray
    """Positions in the time course."""
    n_regulators: int
    unit: np.ndarray
    """What each gene was divided by."""
    time: np.ndarray
    """Each group's time point."""
    counts: np.ndarray
    """Each group's number of cells; with unequal weights, the effective number."""
    means: np.ndarray
    """Groups × genes."""
    covariances: np.ndarray
    """Groups × genes × genes, in single precision."""

    @property
    def variances(self) -> np.ndarray:
        """Each gene's, within the groups."""
        return self.counts @ self.covariances.diagonal(0, 1, 2) / self.counts.sum()

    def by_time(self, draws: np.ndarray | float = 1.0) -> Self:
        """Pool each time's groups, taking each as many times as `draws` says.

        The counts stay those of all groups, so that a resample is shrunk and penalised as the whole is.
        """
        times = np.arange(self.time.max() + 1)
        members = (self.time == times[:, None]) * self.counts
        shares = members * draws / (members * draws).sum(axis=1, keepdims=True)
        covariances = np.array([average(self.covariances, row) for row in shares])
        return replace(self, time=times, counts=members.sum(axis=1), means=shares @ self.means, covariances=covariances)


def average(matrices: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Entry by entry, so that symmetry is kept to the last bit."""
    used = slice(np.flatnonzero(weights)[0], np.flatnonzero(weights)[-1] + 1)
    return np.einsum("t,tij->ij", (weights[used] / weights.sum()).astype(np.float32), matrices[used])
