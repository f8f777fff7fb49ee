"""From the fitted blocks to one scored and called network."""

from collections.abc import Callable

import numpy as np

from ..network import Network, pair_codes
from ..sampling import spread
from .pipeline import BlockFit, Pairs
from .settings import PERSISTENCE, Settings

MAX_SCORED = 1_000_000
"""Up to this many pairs are all scored."""
MIN_SCORED = 30
"""Beyond it, each target keeps its candidates and this many of its best."""


def assemble(
    blocks: list[BlockFit], n_genes: int, qvalues: Callable[[Pairs], np.ndarray], settings: Settings
) -> Network:
    """The candidates alone, as effects on the change in expression."""
    pairs = Pairs.join([block.pairs for block in blocks])
    diagonal = np.full((len(pairs.weight), n_genes), PERSISTENCE - 1)
    for block in blocks:
        diagonal[:, block.genes] = block.persistence - 1
    present, qvalue = pairs.strength > settings.faded * pairs.strength.max(axis=0), np.where(pairs.z, qvalues(pairs), 1)
    return Network(
        source=pairs.source,
        target=pairs.target,
        weight=pairs.weight,
        score=pairs.score,
        pooled_score=pairs.pooled_score,
        supported=present,
        called=present & (qvalue <= settings.rate),
        diagonal=diagonal,
        qvalue=qvalue,
        direction=pairs.direction,
    )


def with_programmes(network: Network, programmes: np.ndarray, allowed: np.ndarray, settings: Settings) -> Network:
    """Add the genes × regulators scores of shared programmes, and list the pairs that have no other."""
    n_genes, n = allowed.shape
    listed = allowed.copy()
    if np.count_nonzero(allowed) > MAX_SCORED:
        count = min(n, max(MIN_SCORED, MAX_SCORED // 4 // n_genes))
        best = np.argpartition(np.where(allowed, -programmes, 0), count - 1, axis=1)[:, :count]
        listed[:] = False
        np.put_along_axis(listed, best, True, axis=1)
        listed &= allowed
        listed[network.target, network.source] = True
    target, source = np.nonzero(listed)
    place = np.searchsorted(pair_codes(source, target), pair_codes(network.source, network.target))

    def widened(values: np.ndarray | None, others: np.ndarray | float) -> np.ndarray:
        known = np.asarray(values)
        wide = np.zeros((*known.shape[:-1], len(source)), known.dtype)
        if np.any(others):  # else its memory is never touched
            wide[:] = others
        wide[..., place] = known
        return wide

    # Among a handful of genes, a programme is just the network's own chain of effects.
    top = np.quantile(spread(programmes, MAX_SCORED // n), 0.99) or 1
    shared = settings.programme_score * np.sqrt(
        programmes[target, source] * (n_genes / (n_genes + settings.programme_genes) / top)
    )
    reversible = (target < n) & allowed[source, np.minimum(target, n - 1)]
    return Network(
        source=source,
        target=target,
        weight=widened(network.weight, 0),
        score=widened(np.hypot(network.score, shared[place]).astype(np.float32), shared),
        pooled_score=widened(np.hypot(network.pooled_score, shared[place]), shared),
        supported=widened(network.supported, False),
        called=widened(network.called, False),
        diagonal=network.diagonal,
        qvalue=widened(network.qvalue, 1),
        direction=widened(network.direction, np.where(reversible, 0.5, 1)),
    )
