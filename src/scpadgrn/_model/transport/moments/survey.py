"""The first pass over the cells: every gene against every regulator, pooled over time points."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from ...._log import progress
from ...._parallel import Map
from ...course import TimeCourse
from ..settings import Settings
from .factors import Factors, Scores
from .residuals import Batch, Residuals, batches


@dataclass(frozen=True)
class Summary:
    """What a batch leaves behind. Its sums count each cell by its weight, and add up to the effective number."""

    batch: Batch
    mean: np.ndarray
    lowest: np.ndarray
    squares: np.ndarray
    cubes: np.ndarray
    explained: np.ndarray
    freedom: float
    scores: Scores

    @property
    def share(self) -> float:
        """The factor that turns sums over its cells into sums over the effective number."""
        return self.batch.count / len(self.batch.cells)


@dataclass(frozen=True)
class Survey:
    """For a course whose regulators come first."""

    products: np.ndarray
    """Genes × regulators: the sums of products of residuals."""
    summaries: list[Summary]
    factors: Factors

    @classmethod
    def of(cls, course: TimeCourse, factors: Factors, settings: Settings, pool: Map) -> Self:
        products, summaries = np.zeros((len(course.genes), course.regulators.sum()), np.float32), []
        work = batches(course, settings.max_cells)
        for summary, more in progress(pool(partial(_read, course, factors, settings), work), "Reading", len(work)):
            products += more
            summaries.append(summary)
        return cls(products, summaries, factors)

    @property
    def n_cells(self) -> float:
        return sum(summary.batch.count for summary in self.summaries)

    def removable(self, summary: Summary) -> tuple[np.ndarray, np.ndarray]:
        """Rows and their signed weights, whose outer products add up to what hidden factors put into `products`.

        Regression on the scores removes too much, because the genes' own noise is in them; that part is given back.
        """
        weights = summary.share * (1 - (1 - self.factors.hidden) ** 2)
        return np.vstack([summary.scores.effects, summary.scores.noise]), np.append(weights, -weights).astype(
            np.float32
        )


def _read(course: TimeCourse, factors: Factors, settings: Settings, batch: Batch) -> tuple[Summary, np.ndarray]:
    residuals, n = Residuals.of(course, batch, settings), course.regulators.sum()
    values, (squares, cubes) = residuals.values, residuals.clear()
    scores = Scores.of(values, squares, factors.weights)
    sums = squares, cubes, residuals.explained(course.design.covariates)
    summary = Summary(residuals.batch, residuals.mean, residuals.lowest, *sums, residuals.freedom, scores)
    products = np.empty((values.shape[1], n), np.float32)
    np.matmul(values[:, :n].T, values[:, :n], out=products[:n])  # symmetric, which halves the work
    np.matmul(values[:, n:].T, values[:, :n], out=products[n:])
    products *= summary.share
    return summary, products
