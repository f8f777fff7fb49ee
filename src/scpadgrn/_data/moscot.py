"""A solution of moscot, as a function that multiplies by its coupling. moscot itself is never imported."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

BLOCK_VALUES = 2**22


def moscot_push(solution: Any) -> Callable[[np.ndarray], np.ndarray]:
    """moscot's own `push` holds a cells × cells array for each column, so it serves only where that is not so."""
    geometry = getattr(getattr(solution, "_output", None), "geom", None)
    if getattr(solution, "is_low_rank", False) or geometry is None:
        return lambda values: np.asarray(solution.push(values.astype(np.float32)))
    if solution.potentials is not None and hasattr(geometry, "cost_fn"):
        return partial(_from_potentials, geometry, *map(np.asarray, solution.potentials))
    return lambda values: np.column_stack([solution.push(column) for column in values.astype(np.float32).T])


def _from_potentials(geometry: Any, f: np.ndarray, g: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Π = exp((f + g − cost) / ε), a few rows at a time."""
    scale, epsilon = float(geometry.inv_scale_cost), float(geometry.epsilon)
    pushed, step = np.zeros((len(g), values.shape[1]), np.float32), 1 + BLOCK_VALUES // len(g)
    for first in range(0, len(f), step):
        rows = slice(first, first + step)
        cost = np.asarray(geometry.cost_fn.all_pairs(geometry.x[rows], geometry.y))
        pushed += np.exp((f[rows, None] + g - scale * cost) / epsilon).T @ values[rows].astype(np.float32)
    return pushed
