"""Clusters of cells within each time point."""

from dataclasses import dataclass
from numbers import Integral

import numpy as np

from .._solver.jit import kernel
from .course import TimeCourse

MAX_CLUSTERS = 500
"""The cap on the default number of clusters."""


@dataclass(frozen=True)
class Clusters:
    """Each time's clusters, numbered from 0."""

    means: list[np.ndarray]
    """Y(t): genes × clusters, for each time."""
    sizes: list[np.ndarray]
    of_cell: np.ndarray
    """Each cell's cluster within its time, over all of obs; −1 for cells outside the course."""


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


def _gaps(course: TimeCourse, cells: np.ndarray) -> np.ndarray:
    """Squared distances between successive cells."""
    gaps, step = np.empty(len(cells) - 1), course.batch_size
    for start in range(0, len(gaps), step):
        _measure_gaps(course.take(cells[start : start + step + 1]), gaps[start : start + step])
    return gaps


@kernel
def _measure_gaps(block: np.ndarray, gaps: np.ndarray) -> None:
    for i in range(len(gaps)):
        total = 0.0
        for j in range(block.shape[1]):
            difference = np.float64(block[i + 1, j]) - np.float64(block[i, j])
            total += difference * difference
        gaps[i] = total


@kernel
def _add_rows(block: np.ndarray, group: np.ndarray, sums: np.ndarray) -> None:
    for i in range(len(group)):
        if group[i] >= 0:  # else a resample has left the cell out
            total = sums[group[i]]
            for j in range(block.shape[1]):
                total[j] += block[i, j]
