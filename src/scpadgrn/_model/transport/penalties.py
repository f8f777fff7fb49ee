"""The penalties: α and β for all pairs, and a weight for each."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from ..prior import Prior
from .moments import Moments
from .settings import Settings


@dataclass(frozen=True)
class Penalties:
    """What the first block settles, for all blocks and for refits on other cells."""

    tuned_alpha: float
    """The α that the noise calls for, even if the user gave another."""
    alpha: float
    beta: float


def pair_weights(moments: Moments, shifts: np.ndarray, prior: Prior | None, settings: Settings) -> np.ndarray:
    """Targets × sources: (1 + √n |ρ|) ** −power, for the partial correlation ρ over cells and `shifts` of the means."""
    shifts, n = shifts.astype(np.float32), moments.n_regulators
    partial = np.abs(_partial_correlations(moments.pooled + shifts.T @ shifts, settings))
    weights = (1 + partial * float(np.sqrt(moments.counts.sum()))) ** -settings.partial_power
    weights[:, n:] = np.inf
    if prior is not None:
        weights[:, :n] *= prior.factors(moments.genes, partial[:, :n])
    np.fill_diagonal(weights, 0)
    return weights


def _partial_correlations(covariance: np.ndarray, settings: Settings) -> np.ndarray:
    np.fill_diagonal(covariance, (1 + settings.partial_shrinkage) * covariance.diagonal() + settings.ridge)
    precision = linalg.inv(covariance, check_finite=False)
    root = np.sqrt(precision.diagonal())
    return -precision / np.outer(root, root)
