"""Rank every pair by the programmes that its genes share over the whole course.

Real cells show little of a single edge, but a regulator's targets do tend to move in the same few programmes as it
does. With r the correlation over all cells and L the loadings of the main components, the score is

    √(r² + Σₖ Lᵢₖ² Lⱼₖ²) × (the target's coefficient of variation / the median one)^½.

The sum keeps programmes of opposite signs from cancelling. The last factor marks down the genes that are high in every
cell, as housekeeping genes are. This evidence has no direction and includes trends, so it never calls an edge.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .moments.components import Sample, components, loadings, spreads
from .moments.survey import Survey
from .settings import Settings

N_COMPONENTS = 20
MAX_VARIATION = 2.0
"""The coefficient of variation of a gene that is seen in a fifth of the cells. Rarer ones earn no more."""


@dataclass(frozen=True)
class Programmes:
    """The principal components of the cells of all times, without the design's effects."""

    axes: np.ndarray
    """Genes × components, for genes in the units of the residuals."""
    loadings: np.ndarray

    @classmethod
    def of(cls, sample: Sample) -> Self:
        values = sample.residuals + sample.means[sample.time]
        spread = spreads(values)
        values /= spread
        directions, variances = components(values, N_COMPONENTS)
        return cls(directions / spread[:, None], loadings(directions, variances, len(values)))

    def scores(self, survey: Survey, settings: Settings) -> np.ndarray:
        """Genes × regulators."""
        n, counts = survey.products.shape[1], np.array([summary.batch.count for summary in survey.summaries])
        means = np.array([summary.mean for summary in survey.summaries])
        mean = counts @ means / counts.sum()
        rows, signs = [means - mean], [counts]
        if survey.factors.has_level:  # the first of the factors, which stands for depth
            rows += [summary.scores.effects[:1] for summary in survey.summaries]
            signs += [np.array([-summary.share]) for summary in survey.summaries]
        extra, sign = np.vstack(rows).astype(np.float32), np.concatenate(signs).astype(np.float32)
        squares = sum(summary.share * summary.squares for summary in survey.summaries) + sign @ extra**2
        spread = np.sqrt(np.where(squares > 1e-6, squares, np.inf)).astype(np.float32)

        scores = (extra.T * sign) @ extra[:, :n]
        scores += survey.products
        scores /= spread[:, None]
        scores /= spread[:n]
        scores *= scores
        scores += self.loadings**2 @ self.loadings[:n].T ** 2
        lowest = np.min([summary.lowest for summary in survey.summaries], axis=0)
        variation = np.minimum(spread / np.sqrt(counts.sum()) / np.maximum(mean - lowest, 1e-6), MAX_VARIATION)
        scores *= ((variation / np.median(variation)) ** (2 * settings.variability_power)).astype(np.float32)[:, None]
        return np.sqrt(scores, out=scores)
