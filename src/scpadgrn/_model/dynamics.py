"""What the user has measured of how cells change."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Plan:
    """A given coupling between the cells of one time point and those of the next."""

    earlier: np.ndarray
    """Its rows' positions in obs."""
    later: np.ndarray
    """Its columns'."""
    push: Callable[[np.ndarray], np.ndarray]
    """From values of the earlier cells to their sums over each later cell's ancestors: x ↦ Πᵀ x."""


@dataclass(frozen=True)
class Dynamics:
    """Each is `None` unless the user gave it."""

    velocity: Callable[[np.ndarray], np.ndarray] | None = None
    """From positions in obs to a new array of cells × the course's genes, with NaN where there is no velocity."""
    clones: np.ndarray | None = None
    """Each cell of obs's clone, or −1."""
    plans: dict[int, Plan] | None = None
    """By interval."""
    plan_scores: np.ndarray | None = None
    """What an earlier fit found in the plans, which stands in for them when it is resampled."""
