"""Clones: a clone's earlier cells stand for the ancestors of its later ones.

Each clone adds the products of its mean at each time with its means at the times before. Clones, not cells, are the
independent units, so the variance is the sum of the squares of what each adds, and no one clone can score above 1.
"""

from dataclasses import replace
from functools import partial, reduce
from itertools import groupby

import numpy as np
from scipy import sparse

from ...._parallel import Map
from ...course import TimeCourse
from ...dynamics import Dynamics
from ..moments.residuals import Batch, batches
from ..moments.survey import Survey
from ..settings import PERSISTENCE, Settings
from .scores import corrected, standard

MEMORY = 3
"""A clone's terms count as independent once they are more than this many time points apart."""


def clone_scores(course: TimeCourse, survey: Survey, clones: np.ndarray, settings: Settings, pool: Map) -> np.ndarray:
    """Genes × regulators."""
    course, n = _traced(course, clones, settings), survey.products.shape[1]
    products, variances = np.zeros((2, *survey.products.shape), np.float32)
    past, seen = np.zeros((clones.max() + 1, n), np.float32), np.zeros(clones.max() + 1, bool)
    terms: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []
    parts = pool(partial(_read, course, survey, clones, settings), batches(course, settings.max_cells))
    for time, of_time in groupby(parts, key=lambda part: part[0]):
        present, sums = np.unique(clones[course.cells[time]]), reduce(np.add, (part[1] for part in of_time))
        known, later, earlier = present[seen[present]], sums[seen[present]], past[present[seen[present]]]
        products += later.T @ earlier
        variances += np.square(later).T @ np.square(earlier)
        for others, other_later, other_earlier in terms:
            _, here, there = np.intersect1d(known, others, assume_unique=True, return_indices=True)
            variances += (2 * later[here] * other_later[there]).T @ (earlier[here] * other_earlier[there])
        terms = [*terms, (known, later, earlier)][-MEMORY:]
        past *= PERSISTENCE
        past[present] += sums[:, :n]
        seen[present] = True
    return standard(products, np.where(variances < 0, np.inf, variances))


def _traced(course: TimeCourse, clones: np.ndarray, settings: Settings) -> TimeCourse:
    """The cells of the clones that are seen at several times, each weighed down by the number of its sisters."""
    weights = np.ones(course.n_obs) if course.design.weights is None else course.design.weights.copy()
    barcoded = [cells[(clones[cells] >= 0) & (weights[cells] > 0)] for cells in course.cells]
    sizes = [np.bincount(clones[cells], minlength=clones.max() + 1) for cells in barcoded]
    for cells, size in zip(barcoded, sizes, strict=True):
        weights[cells] /= 1 + settings.likeness * (size[clones[cells]] - 1)
    traced = np.count_nonzero(sizes, axis=0) > 1
    design = replace(course.design, weights=weights, dynamics=Dynamics())
    return replace(course, cells=[cells[traced[clones[cells]]] for cells in barcoded], design=design)


def _read(
    course: TimeCourse, survey: Survey, clones: np.ndarray, settings: Settings, batch: Batch
) -> tuple[int, np.ndarray]:
    """The batch's time, and its weighted sums for each clone of that time."""
    found, present = corrected(course, survey.factors, settings, batch), np.unique(clones[course.cells[batch.time]])
    places = np.searchsorted(present, clones[batch.cells]), np.arange(len(batch.cells))
    members = sparse.csr_array((found.root, places), shape=(len(present), len(batch.cells)))
    return batch.time, members @ found.values
