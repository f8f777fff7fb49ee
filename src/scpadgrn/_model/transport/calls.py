"""From the fitted pairs to one scored and called network."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter1d

from ..network import Network, pair_codes
from .scores import Pairs
from .settings import Settings


def assemble(
    pairs: Pairs, n_genes: int, rule: Callable[[np.ndarray, np.ndarray], float], settings: Settings
) -> Network:
    """The network, as effects on the change in expression.

    From each pair's peak strength and its target, `rule` gives the strength that a call must exceed.
    """
    own = pairs.source == pairs.target
    diagonal = np.full((len(pairs.effect), n_genes), -1.0)
    diagonal[:, pairs.target[own]] += pairs.effect[:, own]
    order = np.argsort(pair_codes(pairs.source, pairs.target))
    pairs = pairs.take(order[~own[order]])

    # When two genes covary is better known than which of them leads, so each pair shares its reverse's evidence.
    codes, reverse = pair_codes(pairs.source, pairs.target), pair_codes(pairs.target, pairs.source)
    found = np.minimum(np.searchsorted(codes, reverse), len(codes) - 1)
    partner = np.where(codes[found] == reverse, found, np.arange(len(codes)))
    evidence = gaussian_filter1d(pairs.evidence + pairs.evidence[:, partner], 1, axis=0)
    peak = pairs.strength.max(axis=0)
    supported = (peak > rule(peak, pairs.target)) & (pairs.strength > settings.faded * peak)
    return Network(
        source=pairs.source,
        target=pairs.target,
        weight=pairs.effect,
        score=pairs.strength + settings.residual_weight * np.abs(evidence),
        pooled_score=pairs.pooled + pairs.strength.mean(axis=0) / 2,
        supported=supported,
        called=supported,
        diagonal=diagonal,
    )


def above_null(threshold: float, tuned_alpha: float, settings: Settings, peak: np.ndarray, target: np.ndarray) -> float:
    """The null's `threshold`, raised to leave out effects that are significant but slight."""
    strongest = pd.Series(peak).groupby(target).max()
    typical = strongest[strongest > threshold].median()
    return max(threshold, min(settings.min_strength, np.fmax(settings.typical_share * typical, 2 * tuned_alpha)))


def runner_up(count: int, peak: np.ndarray, target: np.ndarray) -> float:
    """The greatest value after the top `count`, or 0 if there is none."""
    return np.sort(peak)[::-1][count:].max(initial=0)
