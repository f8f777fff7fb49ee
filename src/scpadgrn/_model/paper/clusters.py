"""The paper's clusters: runs of cells along pseudotime."""

from numbers import Integral

import numpy as np

from ..._solver.jit import kernel
from ..clusters import Clusters, summarise
from ..course import TimeCourse

MAX_CLUSTERS = 500
"""The cap on the default number of clusters."""


def cut_along_pseudotime(course: TimeCourse, n_clusters: int | None = None) -> Clusters:
    """The paper's clusters: cut each time's cells, in pseudotime order, where neighbours differ most in expression."""
    sizes = [len(cells) for cells in course.cells]
    if n_clusters is None:
        n_clusters = min(*sizes, MAX_CLUSTERS)
    if not isinstance(n_clusters, Integral) or not 1 <= n_clusters <= min(sizes):
        raise ValueError(
            f"n_clusters must be a whole number from 1 to {min(sizes)}, the number of cells at time "
            f"{course.labels[np.argmin(sizes)]}; got {n_clusters!r}."
        )
    members = []
    for cells in course.cells:
        starts_cluster = np.zeros(len(cells), int)
        starts_cluster[1 + np.argsort(-_gaps(course, cells), kind="stable")[: n_clusters - 1]] = 1
        members.append(np.cumsum(starts_cluster))
    return summarise(course, members)


def _gaps(course: TimeCourse, cells: np.ndarray) -> np.ndarray:
    """Squared distances between successive cells."""
    gaps, step = np.empty(len(cells) - 1), course.batch_size
    for start in range(0, len(gaps), step):
        _fill_gaps(course.take(cells[start : start + step + 1]), gaps[start : start + step])
    return gaps


@kernel
def _fill_gaps(block: np.ndarray, gaps: np.ndarray) -> None:
    for i in range(len(gaps)):
        total = 0.0
        for j in range(block.shape[1]):
            difference = np.float64(block[i + 1, j]) - np.float64(block[i, j])
            total += difference * difference
        gaps[i] = total
