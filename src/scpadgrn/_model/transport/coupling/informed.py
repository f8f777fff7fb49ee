"""The Gaussian link, moved by what was measured of Cov(y, x)."""

from dataclasses import dataclass

import numpy as np

from ..settings import PERSISTENCE
from . import Coupling

LINK_EFFECT = 2 / 5**0.5 - PERSISTENCE
"""The effect that the link gives a pair, each way, for each unit of its correlation."""


@dataclass(frozen=True)
class Reading:
    """What the sources say of a block."""

    scores: np.ndarray
    """Genes × regulators: their weighted sum, on the scale of the scores of covariation."""
    orients: np.ndarray
    """For each gene, from 0 to 1: how far they can tell the direction of its edges."""


@dataclass(frozen=True)
class Informed:
    """A `Coupling`. The sources are pooled over time, so that when an edge acts is still told by the link."""

    link: Coupling
    reading: Reading
    n_cells: float

    def lagged(self, network: np.ndarray) -> np.ndarray:
        return self.link.lagged(network) + np.float32(LINK_EFFECT / self.n_cells**0.5 * self.reading.scores)

    def persistence(self) -> np.ndarray:
        return self.link.persistence()
