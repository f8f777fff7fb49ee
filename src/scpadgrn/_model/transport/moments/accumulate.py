"""The second pass over the cells: the full covariances of blocks of genes, by time point or by fold."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from ...._parallel import Map
from ...course import TimeCourse
from ..settings import Settings
from . import Moments
from .residuals import Residuals, subtract, units
from .survey import Summary, Survey

PASS_VALUES = 2**27
"""Covariances that one pass collects."""


def accumulate(
    course: TimeCourse, survey: Survey, blocks: list[np.ndarray], groups: np.ndarray, settings: Settings, pool: Map
) -> Iterator[Moments]:
    """`groups` numbers each cell of obs, from 0 and in order of time. Hidden factors are weakened on the way."""
    time = np.zeros(groups[np.concatenate(course.cells)].max() + 1, int)
    for t, cells in enumerate(course.cells):
        time[groups[cells]] = t
    step, unit = max(1, PASS_VALUES // (len(time) * max(map(len, blocks)) ** 2)), units(course)
    for first in range(0, len(blocks), step):
        genes = np.unique(np.concatenate(chosen := blocks[first : first + step]))
        places = [np.searchsorted(genes, block) for block in chosen]
        counts, means = np.zeros(len(time)), np.zeros((len(time), len(genes)))
        covariances = [np.zeros((len(time), len(block), len(block)), np.float32) for block in chosen]
        removal = settings.factor_removal * survey.factors.hidden
        for parts in pool(
            partial(_read, course.among(genes), genes, places, groups, removal, settings), survey.summaries
        ):
            for group, count, total, products in parts:
                counts[group] += count
                means[group] += total
                for covariance, more in zip(covariances, products, strict=True):
                    covariance[group] += more
        sizes = np.maximum(counts, 1e-30)[:, None]
        for block, place, covariance in zip(chosen, places, covariances, strict=True):
            covariance /= sizes.astype(np.float32)[:, None]
            n_regulators = int(course.regulators[block].sum())
            yield Moments(block, n_regulators, unit[block], time, counts, means[:, place] / sizes, covariance)


def _read(
    course: TimeCourse,
    genes: np.ndarray,
    places: list[np.ndarray],
    groups: np.ndarray,
    removal: np.ndarray,
    settings: Settings,
    summary: Summary,
) -> list[tuple[int, float, np.ndarray, list[np.ndarray]]]:
    """For each group: its number, its count, its sums, and each block's sums of products."""
    found, scores, parts = Residuals.of(course, summary.batch, settings), summary.scores, []
    found.values[:, summary.squares[genes] == 0] = 0
    subtract(found.values, scores.cells * np.float32(removal * scores.excess), scores.effects[:, genes])
    members, share = groups[summary.batch.cells], summary.share
    for group in np.unique(members):
        rows = members == group
        values, root = found.values if rows.all() else found.values[rows], found.root[rows]
        # A group's mean keeps the effects of its samples, which resampling them must feel.
        offset = root @ found.basis[rows] - root @ root / len(members) * found.root @ found.basis
        total = root @ root * found.mean + root @ values + offset @ found.effects
        blocks = (values.take(place, axis=1) for place in places)
        parts.append((group, share * (root @ root), share * total, [share * (x.T @ x) for x in blocks]))
    return parts
