"""Couplings: which cells of one time point give rise to which cells of the next.

A regression of later cells y on earlier cells x needs only Cov(y, x), so that is all that a coupling gives.
"""

from typing import Protocol

import numpy as np


class Coupling(Protocol):
    """For one block of genes, in standard units. `network` is the one found so far, with no diagonal."""

    def lagged(self, network: np.ndarray) -> np.ndarray:
        """Intervals × genes × regulators: Cov(y, x)."""

    def persistence(self) -> np.ndarray:
        """Intervals × genes: each gene's Cov(y, x) with itself, which serves the genes that are no regulators."""
