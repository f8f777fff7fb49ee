"""Principal components of a sample of the cells."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
from sklearn.utils.extmath import randomized_svd

from ...._parallel import Map
from ...course import TimeCourse
from ..settings import Settings
from .residuals import Residuals, batches

SAMPLE_VALUES, MIN_CELLS = 2**22, 1500
"""A component that this many values cannot show has correlations of well under 0.01."""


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
        limit = max(MIN_CELLS, SAMPLE_VALUES // len(course.genes)) // len(course.cells)
        parts = list(pool(partial(Residuals.of, course, settings=settings), batches(course, limit)))
        time = np.repeat(np.arange(len(parts)), [len(part.values) for part in parts])
        means = np.array([part.mean for part in parts])
        means -= np.bincount(time) @ means / len(time)
        return cls(np.vstack([part.values for part in parts]), means.astype(np.float32), time)


def components(values: np.ndarray, limit: int) -> tuple[np.ndarray, np.ndarray]:
    """The main directions of centred cells × genes, as genes × components, and the variance along each."""
    n_iter = int(np.clip(2**23 // values.size, 2, 12))
    _, singular, directions = randomized_svd(values, min(limit, *values.shape), n_iter=n_iter, random_state=0)
    return directions.T, singular**2 / len(values)


def loadings(directions: np.ndarray, variances: np.ndarray, n_cells: int) -> np.ndarray:
    """Probabilistic PCA for unit noise (Tipping & Bishop 1999), of the components above the Marchenko–Pastur edge."""
    real = variances > 1.02 * (1 + np.sqrt(len(directions) / n_cells)) ** 2
    return directions[:, real] * np.sqrt(variances[real] - 1)


def spreads(values: np.ndarray) -> np.ndarray:
    """Each centred gene's standard deviation, or infinity if it has none."""
    variance = np.einsum("ij,ij->j", values, values) / len(values)
    return np.sqrt(np.where(variance > 1e-8, variance, np.inf))
