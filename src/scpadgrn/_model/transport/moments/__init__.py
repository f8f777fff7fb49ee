"""The means and covariances of groups of cells: all that the fit needs to know of the cells.

`accumulate` reads them. Each correction is then a pure function from moments to moments.
"""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Moments:
    """The moments of one block of genes: all the regulators, and then some other genes. Each group is a time point."""

    genes: np.ndarray
    """Positions in the time course."""
    n_regulators: int
    counts: np.ndarray
    """The number of cells in each group."""
    means: np.ndarray
    """Groups × genes."""
    covariances: np.ndarray
    """Groups × genes × genes, in single precision, with no correction for degrees of freedom."""
    fourth: np.ndarray
    """Each gene's mean fourth power, about the mean of each group."""
    scale: np.ndarray
    """Each gene's unit, in the data's units."""
    first_row: int = 0
    """The genes from here on are this block's targets: only the first block has the regulators among them."""

    @property
    def variances(self) -> np.ndarray:
        """Each gene's variance within groups."""
        return self.counts / self.counts.sum() @ self.covariances.diagonal(0, 1, 2)

    @property
    def pooled(self) -> np.ndarray:
        """The covariances within groups, over all groups."""
        return average(self.covariances, self.counts)


def average(matrices: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Entry by entry, so that symmetry is kept to the last bit."""
    return np.einsum("t,tij->ij", (weights / weights.sum()).astype(np.float32), matrices)
