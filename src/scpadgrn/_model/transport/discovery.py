"""From the scores of all pairs to false discovery rates."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special

from ..prior import Prior

LEAST = 1.5
"""Smaller scores are not ranked, and have a q-value of 1."""


@dataclass(frozen=True)
class Rates:
    """Benjamini and Hochberg's false discovery rate, as a falling function of the size of a normal score."""

    sizes: np.ndarray
    rates: np.ndarray
    n_tests: int

    @classmethod
    def of(cls, sizes: np.ndarray, n_tests: int) -> Self:
        sizes = np.append(np.sort(sizes[sizes > LEAST]).astype(float), np.inf)
        rates = 2 * special.ndtr(-sizes[:-1]) * n_tests / np.arange(len(sizes) - 1, 0, -1)
        return cls(sizes, np.minimum.accumulate(np.append(1, rates)), max(1, n_tests))

    @classmethod
    def undirected(cls, z: np.ndarray, allowed: np.ndarray) -> Self:
        """From genes × regulators. Two regulators are one test, by the larger of their scores."""
        size, n = np.abs(z), z.shape[1]
        size[:n] = np.tril(np.maximum(size[:n], size[:n].T), -1)
        return cls.of(size, int(np.count_nonzero(allowed[n:]) + np.count_nonzero(allowed[:n] | allowed[:n].T) // 2))

    def at(self, z: np.ndarray) -> np.ndarray:
        return self.rates[np.searchsorted(self.sizes, np.abs(z), "right")]

    def cutoff(self, rate: float) -> float:
        """The least score that is significant at this rate, or that would be as one more discovery."""
        found = int(np.count_nonzero(self.rates <= rate))
        return float(-special.ndtri(rate * max(1, found) / self.n_tests / 2))


def allowed(shape: tuple[int, ...], prior: Prior | None) -> np.ndarray:
    """Genes × regulators: the pairs that may be edges."""
    mask = np.full(shape, prior is None or not prior.restrict)
    if prior is not None:
        mask[prior.target, prior.source] = True
    np.fill_diagonal(mask, False)
    return mask
