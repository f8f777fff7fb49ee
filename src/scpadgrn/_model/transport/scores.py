"""From the fitted parts to one scored and called network."""

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter1d

from ..network import Network, pair_codes
from .blocks import Settings
from .targets import HINT, Pairs, Part

MIN_STRENGTH = 0.1
"""With many cells, model error outweighs noise, so no weaker effect is called however significant it is, …"""
TYPICAL_SHARE = 0.5
"""… unless it has this share of a typical target's strongest, and twice α: shallow counts weaken all effects alike."""
FADED = 0.6
"""A called edge is absent from the intervals in which it falls to this share of its greatest strength."""


def assemble(parts: list[Part], n_genes: int, settings: Settings, n_calls: int | None = None) -> Network:
    """One network from all parts, as effects on the change in expression. `n_calls` overrules the threshold."""
    pairs = Pairs.join([part.pairs for part in parts])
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
    least = _threshold(peak, pairs.target, settings) if n_calls is None else _runner_up(peak, n_calls)
    supported = (peak > least) & (pairs.strength > FADED * peak)
    return Network(
        source=pairs.source,
        target=pairs.target,
        weight=pairs.effect,
        score=pairs.strength + HINT * np.abs(evidence),
        pooled_score=pairs.pooled + pairs.strength.mean(axis=0) / 2,
        supported=supported,
        called=supported,
        diagonal=diagonal,
    )


def _threshold(peak: np.ndarray, target: np.ndarray, settings: Settings) -> float:
    strongest = pd.Series(peak).groupby(target).max()
    typical = strongest[strongest > settings.threshold].median()
    return max(settings.threshold, min(MIN_STRENGTH, np.fmax(TYPICAL_SHARE * typical, 2 * settings.tuned_alpha)))


def _runner_up(peak: np.ndarray, count: int) -> float:
    """The greatest value after the top `count`, or 0 if there is none."""
    return np.sort(peak)[::-1][count:].max(initial=0)
