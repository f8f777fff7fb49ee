"""Clusters of cells within each time point."""

from dataclasses import dataclass

import numpy as np

from .._solver.jit import kernel
from .course import TimeCourse


@dataclass(frozen=True)
class Clusters:
    """Each time's clusters, numbered from 0."""

    means: list[np.ndarray]
    """Y(t): genes × clusters, for each time."""
    sizes: list[np.ndarray]
    of_cell: np.ndarray
    """Each cell's cluster within its time, over all of obs; −1 for cells outside the course."""


def summarise(course: TimeCourse, members: list[np.ndarray]) -> Clusters:
    """Average clusters in one pass. `members[t]` gives each of `course.cells[t]` a cluster; none may be empty."""
    sizes = [np.bincount(clusters) for clusters in members]
    starts = np.cumsum([0, *map(len, sizes)])
    of_cell, group = np.full(course.n_obs, -1, np.int32), np.full(course.n_obs, -1, np.int64)
    for cells, clusters, start in zip(course.cells, members, starts[:-1], strict=True):
        of_cell[cells], group[cells] = clusters, start + clusters
    sums = np.zeros((starts[-1], len(course.genes)))
    for positions, block in course.chunks():
        _add_rows(block, group[positions], sums)
    sums /= np.concatenate(sizes)[:, None]
    return Clusters([means.T for means in np.split(sums, starts[1:-1])], sizes, of_cell)


@kernel
def _add_rows(block: np.ndarray, group: np.ndarray, sums: np.ndarray) -> None:
    for i in range(len(group)):
        if group[i] >= 0:  # else a resample has left the cell out
            total = sums[group[i]]
            for j in range(block.shape[1]):
                total[j] += block[i, j]
