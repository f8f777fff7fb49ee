"""Each interval's best-connected genes."""

import numpy as np

from ..network import Network


def hubs(network: Network, order: np.ndarray) -> list[np.ndarray]:
    """For each interval, the genes that have an edge, by falling degree, then total absolute weight, then `order`."""
    ranked = []
    for called, weight in zip(network.called, network.weight, strict=True):
        ends = np.concatenate([network.source[called], network.target[called]])
        degree = np.bincount(ends, minlength=network.n_genes)[order]
        strength = np.bincount(ends, np.tile(np.abs(weight[called]), 2), minlength=network.n_genes)[order]
        # Single precision hides the rounding that depends on the order of summation.
        ranked.append(order[np.lexsort([-strength.astype(np.float32), -degree])][: np.count_nonzero(degree)])
    return ranked
