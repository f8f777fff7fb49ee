"""The second pass over the cells: the full covariances of one block of genes, by time point or by fold."""

from functools import partial

import numpy as np

from ...._parallel import Map
from ...course import TimeCourse
from ..settings import Settings
from . import Moments
from .residuals import Residuals, subtract, units
from .survey import Summary, Survey


def accumulate(
    course: TimeCourse, survey: Survey, genes: np.ndarray, groups: np.ndarray, settings: Settings, pool: Map
) -> Moments:
    """`groups` numbers each cell of obs, from 0 and in order of time. Hidden factors are weakened on the way."""
    block, n_groups = course.among(genes), groups[np.concatenate(course.cells)].max() + 1
    time, counts, means = np.zeros(n_groups, int), np.zeros(n_groups), np.zeros((n_groups, len(genes)))
    for t, cells in enumerate(course.cells):
        time[groups[cells]] = t
    covariances = np.zeros((n_groups, len(genes), len(genes)), np.float32)
    read = partial(_read, block, genes, groups, settings.factor_removal * survey.factors.hidden, settings)
    for parts in pool(read, survey.summaries):
        for group, count, total, products in parts:
            counts[group] += count
            means[group] += total
            covariances[group] += products
    sizes = np.maximum(counts, 1e-30)
    covariances /= sizes.astype(np.float32)[:, None, None]
    return Moments(genes, int(block.regulators.sum()), units(block), time, counts, means / sizes[:, None], covariances)


def _read(
    block: TimeCourse, genes: np.ndarray, groups: np.ndarray, removal: np.ndarray, settings: Settings, summary: Summary
) -> list[tuple[int, float, np.ndarray, np.ndarray]]:
    """For each group: its number, its count, its sums and its sums of products."""
    found, scores, parts = Residuals.of(block, summary.batch, settings), summary.scores, []
    found.values[:, summary.squares[genes] == 0] = 0
    subtract(found.values, scores.cells * np.float32(removal * scores.excess), scores.effects[:, genes])
    for group in np.unique(members := groups[summary.batch.cells]):
        values, root = found.values[members == group], found.root[members == group]
        # A group's mean keeps the effects of its samples, which resampling them must feel.
        offset = root @ found.basis[members == group] - root @ root / len(members) * found.root @ found.basis
        total = root @ root * found.mean + root @ values + offset @ found.effects
        parts.append((group, summary.share * (root @ root), summary.share * total, summary.share * (values.T @ values)))
    return parts
