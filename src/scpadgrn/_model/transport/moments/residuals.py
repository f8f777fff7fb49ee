"""What is left of the cells within a time point once samples, covariates and outliers are allowed for."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import linalg

from ...._solver.jit import kernel, span
from ...course import TimeCourse
from ...sampling import spread
from ..settings import Settings

BATCH_VALUES = 2**25
EMPTY_SHARE, EMPTY_GENES = 0.1, 20
"""A cell is empty if it has under this share of the median cell's detected genes, and that cell has this many."""


@dataclass(frozen=True)
class Batch:
    """Cells of one time point, which are corrected together."""

    time: int
    cells: np.ndarray
    """Positions in obs."""
    weights: np.ndarray
    """The user's weight of each cell."""
    precision: np.ndarray | None = None
    """One over each cell's spread in all genes, once they have been read. 0 for an empty cell."""

    @property
    def count(self) -> float:
        """Kish's effective number of cells."""
        return float(self.weights.sum() ** 2 / (self.weights @ self.weights))


@dataclass(frozen=True)
class Residuals:
    """A batch in units of each gene's standard deviation within time points."""

    batch: Batch
    values: np.ndarray
    """Cells × genes, each cell multiplied by the root of its weight. The weights average 1."""
    root: np.ndarray
    """That root."""
    mean: np.ndarray
    lowest: np.ndarray
    """Each gene's level when it is not expressed: 0, unless the values are centred."""
    basis: np.ndarray
    """Cells × orthonormal columns, which span the samples and covariates."""
    effects: np.ndarray
    """Columns × genes: what was removed."""

    @classmethod
    def of(cls, course: TimeCourse, batch: Batch, settings: Settings) -> Self:
        """Clip each gene, weigh each cell, and remove the design's columns by weighted least squares."""
        values, unit = course.take(batch.cells), units(course)
        centre, limit = course.means[batch.time], settings.clip * np.sqrt(course.variances[batch.time])
        (squares, detected), lowest = np.zeros((2, len(values))), np.zeros(len(unit), np.float32)
        _standardise(values, *np.array([centre, limit, 1 / unit], np.float32), squares, detected, lowest)
        if batch.precision is None:
            batch = replace(batch, precision=_precision(squares, detected, len(unit), settings))
        weights = batch.weights * batch.precision
        root = np.sqrt(weights / weights.mean()).astype(np.float32)
        values *= root[:, None]
        mean = centre / unit + root @ values / len(root)
        basis = linalg.orth(course.design.nuisance(batch.cells) * root[:, None], rcond=1e-7).astype(np.float32)
        effects = basis.T @ values
        subtract(values, basis, effects)
        return cls(batch, values, root, mean, lowest / unit, basis, effects)

    @property
    def freedom(self) -> float:
        """The share of the degrees of freedom that is left."""
        return 1 - self.basis.shape[1] / np.count_nonzero(self.root)

    def explained(self, covariates: np.ndarray | None) -> np.ndarray:
        """Each gene's sum of squares that only the numeric ones among all of obs' `covariates` explain."""
        own = np.zeros((len(self.root), 0)) if covariates is None else covariates[self.batch.cells]
        numeric = ((own != own.min(axis=0)) & (own != own.max(axis=0))).any(axis=0)
        columns = self.root[:, None] * (own[:, numeric] - self.root**2 @ own[:, numeric] / len(own))
        return np.square(linalg.orth(self.basis.T @ columns, 1e-7).T @ self.effects).sum(axis=0)

    def sums(self) -> np.ndarray:
        """Each gene's sums of squares and of cubes. Both are 0 where only rounding error is left."""
        sums = np.zeros((2, self.values.shape[1]))
        _add_powers(self.values, sums)
        return sums * (sums[0] > 1e-8 * np.square(self.effects).sum(axis=0))

    def clear(self) -> np.ndarray:
        """Set the genes of which only rounding error is left to 0, and give the `sums`."""
        sums = self.sums()
        self.values[:, sums[0] == 0] = 0
        return sums


def batches(course: TimeCourse, limit: int) -> list[Batch]:
    """At most `limit` cells of each time, dealt like cards, so that each batch covers the whole time point."""
    weights = np.ones(course.n_obs) if course.design.weights is None else course.design.weights
    size, found = max(2048, BATCH_VALUES // len(course.genes)), []
    for time, cells in enumerate(course.cells):
        cells = spread(cells[weights[cells] > 0], limit)
        count = -(-len(cells) // size)
        found += [Batch(time, cells[i::count], weights[cells[i::count]]) for i in range(count)]
    return found


def units(course: TimeCourse) -> np.ndarray:
    """Each gene's standard deviation within time points, or 1 if it has none."""
    sizes = np.array([len(cells) for cells in course.cells])
    variance = sizes @ course.variances / sizes.sum()
    return np.sqrt(np.where(variance > 0, variance, 1))


def subtract(values: np.ndarray, left: np.ndarray, right: np.ndarray) -> None:
    """values −= left @ right, in pieces that stay in the processor's cache."""
    step = 1 + 2**17 // max(1, values.shape[1])
    for first in range(0, len(values), step):
        values[first : first + step] -= np.dot(left[first : first + step], right)


def _precision(squares: np.ndarray, detected: np.ndarray, n_genes: int, settings: Settings) -> np.ndarray:
    """Shallow cells vary more in every gene. Left so, they would count most, and inflate every test."""
    usual = np.median(detected)
    kept = (detected >= EMPTY_SHARE * usual) | (usual < EMPTY_GENES)
    spread = 1 + (squares / (squares[kept].mean() or 1) - 1) * n_genes / (n_genes + settings.prior_genes)
    return kept / (spread * np.maximum(1, spread / (settings.outlier * np.median(spread))))


@kernel
def _standardise(
    x: np.ndarray,
    centre: np.ndarray,
    limit: np.ndarray,
    factor: np.ndarray,
    squares: np.ndarray,
    detected: np.ndarray,
    lowest: np.ndarray,
) -> None:
    for cell in range(len(x)):
        square, count = np.float32(0), 0
        for j in span(0, x.shape[1]):
            count += x[cell, j] != 0
            lowest[j] = min(lowest[j], x[cell, j])
            x[cell, j] = min(max(x[cell, j] - centre[j], -limit[j]), limit[j]) * factor[j]
            square += x[cell, j] * x[cell, j]
        squares[cell], detected[cell] = square, count


@kernel
def _add_powers(x: np.ndarray, sums: np.ndarray) -> None:
    for cell in range(len(x)):
        for j in span(0, x.shape[1]):
            square = x[cell, j] * x[cell, j]
            sums[0, j] += square
            sums[1, j] += square * x[cell, j]
