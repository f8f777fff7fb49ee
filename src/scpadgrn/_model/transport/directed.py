"""Measurements that have a direction, unlike covariation: what a regulator does to each gene's level or velocity."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .discovery import Rates
from .settings import Settings

LEAST_RATIO = 0.2
"""However strong a regulator's other effects, a measurement can miss a true one."""


@dataclass(frozen=True)
class Directed:
    """One family of tests, with its own false discovery rate, so that one with nothing in it calls nothing."""

    z: np.ndarray
    """Genes × regulators: standard normal if the regulator does not act on the gene, and 0 where it is not tested.
    Positive for an activation."""
    rates: Rates
    cutoff: float
    """The least score that is significant at the default rate."""
    noise: np.ndarray
    """For each regulator, the variance of the scores of most genes, which indirect effects raise above 1."""
    signal: np.ndarray
    """And what an edge adds to it: 0 if no score is significant, as when a guide does not work."""

    @classmethod
    def of(cls, z: np.ndarray, settings: Settings) -> Self:
        rates = Rates.of(np.abs(z[z != 0]), int(np.count_nonzero(z)))
        cutoff, tested = rates.cutoff(settings.rate), np.flatnonzero(z.any(axis=0))
        noise, signal, squares = np.ones(z.shape[1]), np.zeros(z.shape[1]), np.square(z[:, tested])
        noise[tested] = np.maximum(1, np.median(squares, axis=0) / 0.455)  # the median of χ² with one degree
        significant = squares >= cutoff**2
        signal[tested] = (squares * significant).sum(axis=0) / (significant.sum(axis=0) + 1)
        return cls(z, rates, cutoff, noise, signal)

    def log_ratio(self, z: np.ndarray, regulators: np.ndarray) -> np.ndarray:
        """The log likelihood of an edge against none, for scores whose columns are these regulators."""
        noise, edge = self.noise[regulators], (self.noise + self.signal)[regulators]
        ratio = (z**2 * (1 / noise - 1 / edge) + np.log(noise / edge)) / 2
        return np.maximum(ratio, np.log(LEAST_RATIO)) * (z != 0)
