"""Principal components of a sample of the cells."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
from scipy import linalg
from sklearn.utils.extmath import randomized_svd

from ...._parallel import Map
from ...course import TimeCourse
from ..settings import Settings
from .residuals import Residuals, batches

SAMPLE_VALUES, MIN_CELLS = 2**22, 1500
"""A component that this many values cannot show has correlations of well under 0.01."""
MAX_EXACT = 1000
"""With more cells and more genes than this, the components are approximated."""


@dataclass(frozen=True)
class Sample:
    """Enough cells to find what many genes share."""

    residuals: np.ndarray
    """Cells × genes."""
    means: np.ndarray
    """Times × genes, about the mean of all times."""
    time: np.ndarray

    @classmethod
    def of(cls, course: TimeCourse, settings: Settings, pool: Map) -> Self:
        limit = sample_size(len(course.genes)) // len(course.cells)
        parts = list(pool(partial(Residuals.of, course, settings=settings), batches(course, limit)))
        time = np.repeat(np.arange(len(parts)), [len(part.values) for part in parts])
        means = np.array([part.mean for part in parts])
        means -= np.bincount(time) @ means / len(time)
        return cls(np.vstack([part.values for part in parts]), means.astype(np.float32), time)

    @classmethod
    def join(cls, samples: list[Self]) -> Self:
        """Several courses with the same genes, one after another."""
        first = np.cumsum([0, *(len(sample.means) for sample in samples)])
        time = np.concatenate([start + sample.time for start, sample in zip(first, samples, strict=False)])
        return cls(np.vstack([s.residuals for s in samples]), np.vstack([s.means for s in samples]), time)


def sample_size(n_genes: int) -> int:
    """The number of cells from which to find components."""
    return max(MIN_CELLS, SAMPLE_VALUES // n_genes)


def components(values: np.ndarray, limit: int) -> tuple[np.ndarray, np.ndarray]:
    """The main directions of centred cells × genes, as genes × components, and the variance along each."""
    count, side = min(limit, *values.shape), min(values.shape)
    if side > MAX_EXACT:
        _, singular, directions = randomized_svd(values, count, n_iter=2, random_state=0)
        return directions.T, singular**2 / len(values)
    tall = values if side == values.shape[1] else values.T
    squares, vectors = linalg.eigh(tall.T @ tall, subset_by_index=(side - count, side - 1), check_finite=False)
    directions = vectors if tall is values else tall @ vectors / np.sqrt(np.maximum(squares, 1e-6))
    return directions[:, ::-1], squares[::-1] / len(values)


def loadings(directions: np.ndarray, variances: np.ndarray, n_cells: int) -> np.ndarray:
    """The components above the Marchenko–Pastur edge of unit noise, each scaled by the part of it that is signal.

    This is the optimal shrinker of Donoho, Gavish & Johnstone (2018). It falls to 0 at the edge, so that a component
    that comes or goes changes little.
    """
    ratio = len(directions) / n_cells
    real = variances > 1.02 * (1 + np.sqrt(ratio)) ** 2
    excess = variances[real] - 1 - ratio
    signal = (excess + np.sqrt(excess**2 - 4 * ratio)) / 2
    return directions[:, real] * np.sqrt((signal**2 - ratio) / (signal + ratio)).astype(np.float32)


def spreads(values: np.ndarray) -> np.ndarray:
    """Each centred gene's standard deviation, or infinity if it has none."""
    variance = np.einsum("ij,ij->j", values, values) / len(values)
    return np.sqrt(np.where(variance > 1e-8, variance, np.inf))
