"""Given couplings: Cov(y, x) is Σ Π y xᵀ over all pairs of cells, about the means of Π's own marginals.

So a cell counts by its mass: more if it has many descendants, and not at all if it dies. Such a coupling may have been
computed from these very cells, and would then repeat their covariation. Only its asymmetry among regulators is news.
"""

from collections.abc import Iterable
from functools import partial
from itertools import groupby

import numpy as np

from ...._parallel import Map
from ...course import TimeCourse
from ...dynamics import Plan
from ..moments.residuals import Residuals
from ..moments.survey import Survey
from ..settings import Settings
from .scores import corrected, standard


def plan_scores(
    course: TimeCourse, survey: Survey, plans: dict[int, Plan], settings: Settings, pool: Map
) -> np.ndarray:
    """Regulators × regulators.

    The variance is that under shuffled cells, or that between intervals if it is larger: optimal transport turns the
    chance differences between two time points into an asymmetry, which does not last from one interval to the next.
    """
    n, used = survey.products.shape[1], {*plans, *(t + 1 for t in plans)}
    products, shuffled, squares = np.zeros((3, n, n), np.float32)
    work = [summary.batch for summary in survey.summaries if summary.batch.time in used]
    points: dict[int, tuple[np.ndarray, np.ndarray]] = {}
    for time, parts in groupby(
        pool(partial(corrected, course, survey.factors, settings), work), lambda p: p.batch.time
    ):
        cells, values = points[time] = _joined(parts, n)
        if time - 1 in plans:
            ancestors = _ancestors(plans[time - 1], *points.pop(time - 1), cells)
            lagged = values[:, :n].T @ ancestors
            products += lagged
            squares += np.square(lagged - lagged.T)
            shuffled += np.square(values[:, :n]).T @ np.square(ancestors)
    between = (len(plans) * squares - np.square(products - products.T)) / max(1, len(plans) - 1)
    return standard(products, np.maximum(shuffled + shuffled.T, between) / 2)


def _joined(parts: Iterable[Residuals], n: int) -> tuple[np.ndarray, np.ndarray]:
    """A time's cells, and their regulators, with the root of each cell's weight as a last column."""
    cells, values = zip(*((p.batch.cells, np.column_stack([p.values[:, :n], p.root])) for p in parts), strict=True)
    return np.concatenate(cells), np.vstack(values)


def _ancestors(plan: Plan, earlier: np.ndarray, values: np.ndarray, later: np.ndarray) -> np.ndarray:
    """For the `later` cells, the centred sums over their ancestors, at a mean mass of 1."""
    pushed = _rows(plan.push(_rows(values, earlier, plan.earlier)), plan.later, later)
    pushed, mass = np.split(pushed / (pushed[:, -1].mean(dtype=float) or 1), [-1], axis=1)
    return (pushed - mass * pushed.mean(axis=0)).astype(np.float32)


def _rows(values: np.ndarray, cells: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """The rows of the `wanted` cells, with zeros for those that are not among `cells`."""
    _, there, here = np.intersect1d(cells, wanted, return_indices=True)
    rows = np.zeros((len(wanted), values.shape[1]), values.dtype)
    rows[here] = values[there]
    return rows
