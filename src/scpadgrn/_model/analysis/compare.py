"""Test whether edges act differently in two groups of cells."""

import numpy as np
from scipy import special

from ..._parallel import inline
from ..course import TimeCourse
from ..transport.moments.components import Sample
from ..transport.moments.factors import Factors, Scores
from ..transport.moments.residuals import Residuals, batches, units
from ..transport.settings import DEFAULTS

FOLD = 2.0
"""Smaller changes of slope follow from almost any change upstream, since responses saturate."""
MAX_VALUES = 2**27
"""Cells × genes held for one group. Larger groups are sampled evenly."""

Slopes = tuple[np.ndarray, np.ndarray]


def shared_factors(courses: list[TimeCourse]) -> Factors:
    """The hidden factors of groups with the same genes. One removed from one group alone would pass for a change."""
    sample = Sample.join([Sample.of(course, DEFAULTS, inline) for course in courses])
    return Factors.of(sample, int(courses[0].regulators.sum()), DEFAULTS)


def slopes(course: TimeCourse, factors: Factors, source: np.ndarray, target: np.ndarray) -> Slopes:
    """Each edge's slope among the corrected cells, given its target's other sources, and the slope's variance.

    The variance is the heteroscedasticity-consistent HC3, since expression noise is far from even. It is infinite
    where the cells cannot tell.
    """
    slope, variance = np.zeros(len(source)), np.full(len(source), np.inf)
    if not len(source):
        return slope, variance
    genes, ends = np.unique(np.concatenate([source, target]), return_inverse=True)
    values, spent = _corrected(course, factors, genes)
    source, target = ends.reshape(2, -1)
    varies, order = np.ptp(values, axis=1) > 0, np.argsort(target, kind="stable")
    freedom = np.count_nonzero(spent) - spent.sum()
    for edges in np.split(order, np.flatnonzero(np.diff(target[order])) + 1):
        edges = edges[varies[source[edges]]]
        if 0 < len(edges) < freedom - 0.5:
            x, y = values[source[edges]].astype(float), values[target[edges[0]]]
            influence = np.linalg.pinv(x @ x.T, hermitian=True) @ x
            slope[edges] = influence @ y
            leverage = np.minimum(spent + np.einsum("ij,ij->j", influence, x), 0.999)
            variance[edges] = influence**2 @ ((y - slope[edges] @ x) / (1 - leverage)) ** 2
    return slope, variance


def differ(first: Slopes, second: Slopes) -> np.ndarray:
    """P-values against the hypothesis that two `slopes`, a and b, have one sign and are within `FOLD` of each other.

    That holds unless a − FOLD b and FOLD a − b have one sign, so the statistic is the smaller of their normal scores,
    m. Its tail is at most P(Z₁ > m) + P(Z₁ < −m, Z₂ < −m), whatever the true slopes; Owen's T gives the second term.
    """
    (a, var_a), (b, var_b) = ((slope, np.clip(variance, 1e-30, 1e30)) for slope, variance in (first, second))
    u, v = (a - FOLD * b) / np.sqrt(var_a + FOLD**2 * var_b), (FOLD * a - b) / np.sqrt(FOLD**2 * var_a + var_b)
    r = np.minimum(FOLD * (var_a + var_b) / np.sqrt((var_a + FOLD**2 * var_b) * (FOLD**2 * var_a + var_b)), 1)
    m = np.minimum(np.abs(u), np.abs(v))
    tail = np.maximum(2 * (special.ndtr(-m) - special.owens_t(m, np.sqrt((1 - r) / (1 + r)))), special.ndtr(-m))
    return np.where((u * v > 0) & np.isfinite(first[1] + second[1]), tail, 1)


def _corrected(course: TimeCourse, factors: Factors, genes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Genes × cells as the default method tests them, but in the data's units; and each cell's leverage in that."""
    unit, parts, leverages = units(course)[genes], [], []
    for batch in batches(course, min(DEFAULTS.max_cells, MAX_VALUES // (len(course.cells) * len(genes)))):
        found = Residuals.of(course, batch, DEFAULTS)
        squares = found.clear()[0]
        scores = Scores.of(found.values, squares, factors.weights)
        removed = scores.cells * (factors.hidden * scores.excess)
        values = found.values[:, genes] - removed @ scores.effects[:, genes]
        parts.append(np.float32(values * unit * np.sqrt(batch.count / len(values))).T)
        leverages.append(np.square(found.basis).sum(axis=1) + (removed * scores.cells).sum(axis=1))
    return np.ascontiguousarray(np.hstack(parts)), np.concatenate(leverages)
