"""Each interval's best-connected genes, and how many of them a set holds by chance."""

import numpy as np
from scipy import sparse
from scipy.stats import hypergeom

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


def overlap(members: sparse.csr_array, hubs: np.ndarray, regulators: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each set's number of hubs, its mean in random sets of the same make-up, and the chance of as many or more.

    A random set's regulators and its other genes each hold a hypergeometric number of hubs.
    """
    observed, counts, chances = members[:, hubs].sum(axis=1), np.arange(len(hubs) + 1), []
    for kind in regulators, ~regulators:
        sizes, group = np.unique(members[:, kind].sum(axis=1), return_inverse=True)
        chances.append(np.exp(hypergeom.logpmf(counts, max(kind.sum(), 1), kind[hubs].sum(), sizes[:, None]))[group])
    at_least = np.cumsum(chances[1][:, ::-1], axis=1)[:, ::-1]
    rest = np.take_along_axis(at_least, np.maximum(observed[:, None] - counts, 0), axis=1)
    return observed, (chances[0] + chances[1]) @ counts, np.minimum((chances[0] * rest).sum(axis=1), 1)
