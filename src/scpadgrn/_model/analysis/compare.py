"""Test whether edges act differently in two groups of cells."""

import numpy as np
from scipy import stats

from ..course import TimeCourse
from ..sampling import spread

FOLD = 2.0
"""Smaller changes of slope follow from almost any change upstream, since responses saturate."""
MAX_VALUES = 2**27
"""Cells × genes held for one group. Larger groups are sampled evenly."""


def slopes(course: TimeCourse, source: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each edge's slope within time points, given its target's other sources, and the slope's variance.

    The variance is the heteroscedasticity-consistent HC3, since expression noise is far from even. It is infinite
    where the cells cannot tell.
    """
    genes, ends = np.unique(np.concatenate([source, target]), return_inverse=True)
    values = _centred(course, genes)
    source, target = ends.reshape(2, -1)
    slope, variance = np.zeros(len(source)), np.full(len(source), np.inf)
    varies, order = np.ptp(values, axis=1) > 0, np.argsort(target, kind="stable")
    for edges in np.split(order, np.flatnonzero(np.diff(target[order])) + 1):
        edges = edges[varies[source[edges]]]
        if 0 < len(edges) < values.shape[1] - len(course.cells):
            x, y = values[source[edges]].astype(float), values[target[edges[0]]]
            influence = np.linalg.pinv(x @ x.T, hermitian=True) @ x
            slope[edges] = influence @ y
            leverage = np.minimum(np.einsum("ij,ij->j", influence, x), 0.999)
            variance[edges] = influence**2 @ ((y - slope[edges] @ x) / (1 - leverage)) ** 2
    return slope, variance


def differ(first: tuple[np.ndarray, np.ndarray], second: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
    """P-values against the hypothesis that two `slopes` have one sign, and are within `FOLD` of each other."""
    z = [
        (np.abs(a) - FOLD * np.sign(a) * b) / np.sqrt(var_a + FOLD**2 * var_b + 1e-30)
        for (a, var_a), (b, var_b) in ((first, second), (second, first))
    ]
    return np.minimum(2 * stats.norm.sf(np.maximum(*z)), 1)


def _centred(course: TimeCourse, genes: np.ndarray) -> np.ndarray:
    """Genes × cells, less each time's mean."""
    limit, step, times = MAX_VALUES // (len(course.cells) * max(1, len(genes))), course.batch_size, []
    for cells in (spread(cells, limit) for cells in course.cells):
        values = np.vstack([course.take(cells[i : i + step])[:, genes] for i in range(0, len(cells), step)])
        times.append((values - values.mean(axis=0, dtype=float).astype(np.float32)).T)
    return np.ascontiguousarray(np.hstack(times))
