"""Velocities: a cell's next state is x + τ v, so Cov(y, x) exceeds Cov(x, x) by τ Cov(v, x).

Each gene's velocity is first regressed on the gene's own expression. That takes out its decay, and the noise that the
two share. What is left follows the gene's regulators, and not its targets. It is scaled to unit variance, so that
neither τ nor the unit of the velocity matters.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from ...._parallel import Map
from ...course import TimeCourse
from ...sampling import spread
from ..covariation import normal_score
from ..moments.residuals import Batch, subtract
from ..moments.survey import Survey
from ..settings import Settings
from .scores import corrected, standard

PROBED_GENES = 100
MAX_LIKENESS = 1.25
"""Velocities of separate cells correlate between genes about as by chance, and those of averaged cells far more."""


def velocity_scores(
    course: TimeCourse, survey: Survey, velocity: Callable[[np.ndarray], np.ndarray], settings: Settings, pool: Map
) -> tuple[np.ndarray, bool]:
    """Genes × regulators, and whether each cell seems to have been measured on its own."""
    products, n = np.zeros_like(survey.products), survey.products.shape[1]
    cumulants, likeness = [], []
    read = partial(_read, course, survey, velocity, settings)
    for genes, more, powers, alike in pool(read, [summary.batch for summary in survey.summaries]):
        products[genes] += more
        cumulants.append(powers)
        likeness += alike
    (second, third), (own_second, own_third) = np.array(cumulants, np.float32).transpose(1, 2, 0, 3)
    variances = second.T @ own_second[:, :n]
    skew = third.T @ own_third[:, :n] / np.maximum(variances, 1e-12) ** 1.5
    variances *= 1 + settings.model_error**2 * survey.n_cells
    return normal_score(standard(products, variances), skew), bool(likeness and np.mean(likeness) < MAX_LIKENESS)


def _read(
    course: TimeCourse, survey: Survey, velocity: Callable[[np.ndarray], np.ndarray], settings: Settings, batch: Batch
) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[float]]:
    """The genes with a velocity, their sums of products, each side's cumulants, and the genes' likeness."""
    found, n = corrected(course, survey.factors, settings, batch), survey.products.shape[1]
    genes, change = _standardised(velocity(batch.cells), settings)
    change *= found.root[:, None]
    subtract(change, found.basis, found.basis.T @ change)
    own = found.values.take(genes, axis=1)
    own *= _dot(change, own) / (_dot(own, own) + 1e-6)
    change -= own
    change *= _dot(change, change) > 1e-4 * len(change)  # else only rounding error is left

    # For independent genes, the r-th cumulant of Σ v x is Σvʳ Σxʳ / n, over the effective number of cells.
    share, powers = batch.count / len(change), np.zeros((2, 2, len(course.genes)))
    powers[0][:, genes], powers[1] = replace(found, values=change, effects=change[:0]).sums(), found.sums()
    powers[1] *= np.array([[share / max(len(change) * found.freedom - 1, 1)], [share / len(change)]])
    return genes, share * (change.T @ found.values[:, :n]), powers, _likeness(change, batch.count * found.freedom)


def _likeness(change: np.ndarray, n_cells: float) -> list[float]:
    """The root mean square of the correlations between genes, over that of chance. Empty with under two genes."""
    probed = change[:, spread(np.flatnonzero(change.any(axis=0)), PROBED_GENES)]
    probed /= np.sqrt(_dot(probed, probed))
    correlations = (probed.T @ probed)[np.triu_indices(probed.shape[1], 1)]
    return [np.sqrt(n_cells * np.mean(correlations**2))] if correlations.size else []


def _standardised(values: np.ndarray, settings: Settings) -> tuple[np.ndarray, np.ndarray]:
    """The genes whose velocity varies, and its clipped standard scores. A missing value counts as the mean."""
    known = np.isfinite(values)
    genes = np.flatnonzero(known.any(axis=0))
    if len(genes) < known.shape[1]:
        values, known = values.take(genes, axis=1), known.take(genes, axis=1)
    values[~known] = 0
    values /= np.maximum(np.maximum(values.max(axis=0), -values.min(axis=0)), 1e-37)
    values -= np.float32(values.sum(axis=0, dtype=float) / known.sum(axis=0, dtype=np.int32))
    values *= known
    spreads = np.sqrt(_dot(values, values) / len(values))
    values /= np.where(spreads > 1e-5, spreads, np.inf)
    return genes, np.clip(values, -settings.clip, settings.clip, out=values)


def _dot(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->j", left, right)
