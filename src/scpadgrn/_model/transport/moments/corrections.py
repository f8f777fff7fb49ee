"""Corrections: pure functions from moments to moments."""

from dataclasses import replace

import numpy as np

from ..settings import Settings
from . import Moments


def allow_for_stray_cells(moments: Moments, settings: Settings) -> Moments:
    """σ² ← σ² + k min(m₄ / nσ², σ²), which is what k more outlying cells would add.

    Otherwise two genes that are seen in a few cells correlate strongly whenever they share one.
    """
    variances, covariances, own = moments.variances, moments.covariances.copy(), np.arange(len(moments.genes))
    outlier = np.minimum(moments.fourth / (moments.counts.sum() * variances + 1e-30), variances)
    covariances[:, own, own] += settings.stray_cells * outlier
    return replace(moments, covariances=covariances)


def standardise(moments: Moments, settings: Settings) -> Moments:
    """In units of each gene's standard deviation within groups. A floor serves genes that vary only between them."""
    scale = np.sqrt(np.maximum(moments.variances, settings.between_share * moments.means.var(axis=0)))
    scale[scale <= 1e-5 * (1 + np.abs(moments.means).max(axis=0))] = 1  # constant, but for rounding
    return replace(
        moments,
        means=moments.means / scale,
        covariances=moments.covariances / np.outer(*[scale.astype(np.float32)] * 2),
        fourth=moments.fourth / scale**4,
        scale=moments.scale * scale,
    )


def shrink(moments: Moments, settings: Settings) -> Moments:
    """Σ ← (1 − λ) Σ + λ Σ̄ + ridge I, with λ = bp / (bp + n) for p genes and a group of n cells."""
    borrowed, own = settings.borrowing * len(moments.genes), np.arange(len(moments.genes))
    covariances = moments.pooled - moments.covariances
    covariances *= (borrowed / (borrowed + moments.counts)).astype(np.float32)[:, None, None]
    covariances += moments.covariances
    covariances[:, own, own] += settings.ridge
    return replace(moments, covariances=covariances)
