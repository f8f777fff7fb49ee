"""Samples of cells and genes: even ones, and the random draws that are refitted."""

import numpy as np

from .course import TimeCourse

Draw = list[np.ndarray]
"""For each time, positions in obs, in the course's order."""


def spread(items: np.ndarray, limit: int) -> np.ndarray:
    """At most `limit` items, evenly spaced, so that sorted ones cover their whole range."""
    return items if len(items) <= limit else items[(2 * np.arange(limit) + 1) * len(items) // (2 * limit)]


def draw_cells(course: TimeCourse, samples: np.ndarray | None, rng: np.random.Generator) -> Draw:
    """Half of each time's cells, which varies as much as a bootstrap sample does, and costs less.

    With `samples`, each cell's replicate over all of obs, whole replicates are drawn: with replacement, one fewer
    than the time has, which makes the variance right for few. A time with one replicate has its cells halved.
    """
    draw = []
    for cells in course.cells:
        replicate = np.zeros(len(cells), int) if samples is None else np.unique(samples[cells], return_inverse=True)[1]
        if (count := replicate.max() + 1) > 1:
            drawn = np.repeat(cells, np.bincount(rng.integers(count, size=count - 1), minlength=count)[replicate])
        else:
            drawn = cells[np.sort(rng.permutation(len(cells))[: max(2, len(cells) // 2)])]
        draw.append(drawn)
    return draw
