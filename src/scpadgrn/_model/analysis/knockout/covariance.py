"""How all genes covary with a few, within time points and between them."""

from dataclasses import dataclass
from math import ceil
from typing import Self

import numpy as np

from ...course import TimeCourse
from ...sampling import spread
from ...shifts import MIN_GENES_FOR_DEPTH
from ...transport.moments.components import components, loadings, sample_size, spreads
from ...transport.moments.factors import Scores
from ...transport.moments.residuals import Residuals, batches, subtract, units
from ...transport.programmes import MAX_VARIATION, N_COMPONENTS
from ...transport.settings import DEFAULTS

MAX_CELLS = 30_000
"""With this many cells, a correlation is known to 0.006, which is far within the error of the prediction."""


@dataclass(frozen=True)
class Covariance:
    """Genes are in units of their standard deviation within time points. Depth and the design are allowed for."""

    chosen: np.ndarray
    """The positions of the few genes, increasing."""
    products: np.ndarray
    """Chosen × genes: the covariances within time points."""
    programmes: np.ndarray
    """Genes × components, whose products are the part of those covariances that many genes share."""
    variances: np.ndarray
    """Batches × genes."""
    counts: np.ndarray
    """Each batch's number of cells."""
    trend: np.ndarray
    """Times × genes, whose products are the covariances between time points."""
    unit: np.ndarray
    floor: np.ndarray
    """Each gene's value where it is not expressed, in the data's units: 0, or its lowest if it has negative ones."""

    @classmethod
    def of(cls, course: TimeCourse, chosen: np.ndarray) -> Self:
        chosen, unit, variances, counts = np.unique(chosen), units(course), [], []
        products, lowest = np.zeros((len(chosen), len(unit)), np.float32), np.zeros(len(unit))
        work, sample = batches(course, MAX_CELLS // len(course.cells)), []
        kept = sample_size(len(unit)) / sum(len(batch.cells) for batch in work)
        for batch in work:
            residuals = Residuals.of(course, batch, DEFAULTS)
            values = _less_depth(residuals)
            products += values[:, chosen].T @ values * np.float32(batch.count / len(values))
            variances.append(np.einsum("ij,ij->j", values, values) / len(values))
            counts.append(batch.count)
            sample.append(spread(values, ceil(kept * len(values))).copy())
            lowest = np.minimum(lowest, residuals.lowest * unit)
        shares = np.array([len(cells) for cells in course.cells]) / sum(map(len, course.cells))
        trend = np.sqrt(shares)[:, None] * (course.means - shares @ course.means) / unit
        within = products / sum(counts), _programmes(np.vstack(sample)), np.array(variances), np.array(counts)
        return cls(chosen, *within, trend, unit, lowest)

    @classmethod
    def unknown(cls, clusters: np.ndarray) -> Self:
        """No covariance at all, for when only the genes × clusters of all times are left."""
        n, spread = len(clusters), clusters.std(axis=1)
        products, floor = np.broadcast_to(np.float32(0), (n, n)), np.minimum(clusters.min(axis=1), 0)
        unit = np.where(spread > 0, spread, 1)
        within = products, np.zeros((n, 0)), np.ones((1, n)), np.array([clusters.shape[1]])
        return cls(np.arange(n), *within, np.zeros((1, n)), unit, floor)

    @property
    def variance(self) -> np.ndarray:
        """Each gene's, within time points."""
        return self.counts @ self.variances / self.counts.sum()

    def variation(self, means: np.ndarray) -> np.ndarray:
        """Each gene's coefficient of variation over all cells, over the median one. `means` are times × genes."""
        spread = self.unit * np.sqrt(self.variance + np.square(self.trend).sum(axis=0))
        variation = np.minimum(spread / np.maximum(means.mean(axis=0) - self.floor, 1e-9), MAX_VARIATION)
        return variation / np.median(variation[spread > 0])

    def within(self, genes: np.ndarray) -> np.ndarray:
        """The covariances of some chosen genes, in an array of any shape, with all genes along a last axis."""
        return self.products[np.searchsorted(self.chosen, genes)]

    def shared(self, genes: np.ndarray) -> np.ndarray:
        """What the programmes make of `within`."""
        return self.programmes[genes] @ self.programmes.T

    def between(self, genes: np.ndarray) -> np.ndarray:
        return self.trend.T[genes] @ self.trend

    def noise(self, genes: np.ndarray) -> np.ndarray:
        """The sampling variance of `within`, for independent genes."""
        return self.variances.T[genes] * self.counts @ self.variances / self.counts.sum() ** 2


def _programmes(values: np.ndarray) -> np.ndarray:
    """The loadings of the components of centred cells × genes that stand out from sampling noise."""
    scale = spreads(values)
    found = loadings(*components(values / scale, N_COMPONENTS), len(values))
    return found * np.where(np.isfinite(scale), scale, 0)[:, None]


def _less_depth(residuals: Residuals) -> np.ndarray:
    """Weaken the cells' overall level until it varies no more than the mean of independent genes would.

    Depth raises nearly all genes at once. A level that some genes go against is a programme, and is kept.
    """
    values, squares = residuals.values, residuals.clear()[0]
    if np.count_nonzero(squares) >= MIN_GENES_FOR_DEPTH:
        spread = spreads(values)
        level = Scores.of(values, squares, 1 / spread[:, None])
        loadings = (level.effects * np.sign(level.effects.sum()) - np.abs(level.noise)) / spread
        is_depth = np.interp(loadings.sum() / (np.abs(loadings).sum() + 1e-30), DEFAULTS.one_sign, (0, 1))
        subtract(values, level.cells * np.float32(is_depth * level.excess), level.effects)
    return values
