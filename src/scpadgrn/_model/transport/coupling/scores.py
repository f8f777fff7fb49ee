"""What all measured couplings share: the cells that they start from, and the score of a sum of products."""

from dataclasses import replace

import numpy as np

from ...course import TimeCourse
from ..moments.factors import Factors, Scores
from ..moments.residuals import Batch, Residuals, subtract
from ..settings import Settings


def corrected(course: TimeCourse, factors: Factors, settings: Settings, batch: Batch) -> Residuals:
    """The residuals without the hidden factors too, which join the `basis` of what was removed."""
    found = Residuals.of(course, batch, settings)
    squares = found.clear()[0]
    scores = Scores.of(found.values, squares, factors.weights)
    subtract(found.values, scores.cells * np.float32(factors.hidden), scores.effects)
    return replace(found, basis=np.hstack([found.basis, scores.cells * np.float32(np.sqrt(factors.hidden))]))


def standard(products: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """Genes × regulators: 0 for a gene with itself, and NaN for a gene of which nothing was measured."""
    scores = products / np.sqrt(np.maximum(variances, 1e-30))
    np.fill_diagonal(scores, 0)
    scores[~variances.any(axis=1)] = np.nan
    return scores
