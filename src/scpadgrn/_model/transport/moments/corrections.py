"""Pure functions from moments to moments, each with one group for each time."""

from dataclasses import replace

import numpy as np

from ..settings import Settings
from . import Moments, average


def standardise(moments: Moments) -> Moments:
    """To unit variance within time points. A gene that changes mostly between them has a tenth of that change."""
    scale = np.sqrt(np.maximum(moments.variances, 0.01 * moments.means.var(axis=0)))
    scale[scale <= 1e-5 * (1 + np.abs(moments.means).max(axis=0))] = 1  # constant, but for rounding
    covariances = moments.covariances / np.outer(*[scale.astype(np.float32)] * 2)
    return replace(moments, unit=moments.unit * scale, means=moments.means / scale, covariances=covariances)


def shrink(moments: Moments, settings: Settings) -> Moments:
    """Σ(t) ← (1 − b) Σ(t) + b Σ + ridge I, where Σ pools all times and b = genes / (genes + cells)."""
    borrowed = settings.borrowing * len(moments.genes)
    shares = (borrowed / (borrowed + moments.counts)).astype(np.float32)
    covariances = moments.covariances * (1 - shares)[:, None, None]
    pooled, own = average(moments.covariances, moments.counts), np.arange(len(moments.genes))
    for covariance, share in zip(covariances, shares, strict=True):
        covariance += share * pooled
        covariance[own, own] += settings.ridge
    return replace(moments, covariances=covariances)
