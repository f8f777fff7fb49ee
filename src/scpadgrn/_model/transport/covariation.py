"""Test every pair for covariation within time points.

The null is that the two genes are independent given each cell's time, sample, covariates, depth and hidden factors.
Each gene keeps its own variance and skewness at each time, so neither a trend nor a rare gene is evidence.
"""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from ..._parallel import Map
from .moments.survey import Survey
from .settings import Settings

TASK_PAIRS = 2**18


@dataclass(frozen=True)
class Cumulants:
    """Arrays of batches × genes, or of rows × genes, whose products over two genes give that pair's cumulants.

    For independent genes x and y, the r-th cumulant of Σ x y over n cells is Σxʳ Σyʳ / n, for r of 2 and 3.
    """

    second: np.ndarray
    third: np.ndarray
    removed: np.ndarray
    """Rows × genes: see `Survey.removable`."""
    signs: np.ndarray
    spread: np.ndarray
    """The root of each gene's corrected sum of squares."""

    @classmethod
    def of(cls, survey: Survey, settings: Settings) -> Self:
        second, third, removed, signs, total = [], [], [], [], 0.0
        for summary in survey.summaries:
            rows, weights = survey.removable(summary)
            left = np.maximum(
                summary.share * summary.squares - weights @ rows**2, 0.01 * summary.squares * summary.share
            )
            roots, count = np.sqrt(summary.batch.weights), summary.batch.count
            free = max(count * summary.freedom - survey.factors.hidden.sum(), 1)
            skew = summary.cubes / np.maximum(summary.squares, 1e-30) ** 1.5
            second.append(left / np.sqrt(free))
            third.append(skew * left**1.5 * np.sqrt((roots**6).sum()) / (roots**3).sum())
            removed.append(rows)
            signs.append(weights)
            total = total + left
        second.append(settings.covariate_error * sum(part.share * part.explained for part in survey.summaries))
        spread = np.sqrt(np.maximum(total, 1e-12))
        parts = np.array(second) / spread**2, np.array(third) / spread**3, np.vstack(removed) / spread
        squares, cubes, rows = (part.astype(np.float32) for part in parts)
        return cls(squares, cubes, rows, np.concatenate(signs), spread.astype(np.float32))


def covariation(survey: Survey, settings: Settings, pool: Map) -> np.ndarray:
    """Genes × regulators: signed scores that are standard normal under the null, and 0 for a gene with itself."""
    tasks = np.array_split(np.arange(len(survey.products)), -(-survey.products.size // TASK_PAIRS))
    z = np.vstack(list(pool(partial(_test, survey.products, Cumulants.of(survey, settings), settings), tasks)))
    np.fill_diagonal(z, 0)
    return z


def _test(products: np.ndarray, known: Cumulants, settings: Settings, rows: np.ndarray) -> np.ndarray:
    n = products.shape[1]
    r = products[rows] / np.outer(known.spread[rows], known.spread[:n])
    r -= (known.removed[:, rows].T * known.signs) @ known.removed[:, :n]
    error = np.sqrt(known.second[:, rows].T @ known.second[:, :n] + np.float32(settings.model_error**2 + 1e-12))
    skew = known.third[:, rows].T @ known.third[:, :n] / (error * error * error)
    return normal_score(r / error, skew)


def normal_score(z: np.ndarray, skew: np.ndarray) -> np.ndarray:
    """The normal deviate with the tail that `z` has in a gamma distribution of this skewness (Wilson & Hilferty 1931).

    On its short side the distribution is taken as normal, which errs towards no call.
    """
    size, skew = np.abs(z), np.maximum(skew * np.sign(z), 0)
    root = np.cbrt(1 + skew * size / 2)
    return np.copysign(np.minimum(3 * size / (1 + root + root * root) + skew / 6, size), z)
