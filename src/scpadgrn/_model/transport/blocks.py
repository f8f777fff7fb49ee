"""Which genes are linked together. A link costs the cube of its genes, so very many are linked in neighbourhoods."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

N_PARTNERS = 5
"""Each gene's closest regulators, which decide its neighbourhood."""


@dataclass(frozen=True)
class Block:
    genes: np.ndarray
    """Increasing positions in the course, so regulators first."""
    own: np.ndarray
    """A mask of the genes whose regulators it finds. The others are there as their candidates."""


def linked_blocks(size: np.ndarray, least: float, min_genes: int, max_genes: int) -> list[Block]:
    """From the genes × regulators sizes of the scores. The first block has the highest.

    A gene that reaches the score `least` with no other can have no call, and is left out if there are `min_genes`.
    """
    best, n = size.max(axis=1), size.shape[1]
    best[:n] = np.maximum(best[:n], size.max(axis=0))
    linked = np.sort(np.argsort(-best, kind="stable")[: max(min_genes, np.count_nonzero(best >= least))])
    if len(linked) <= max_genes:
        return [Block(linked, np.ones(len(linked), bool))]
    max_genes = 3 * max_genes // 4  # several blocks are in memory at once
    size, blocks = size[np.ix_(linked, linked[linked < n])], []
    for own in np.array_split(_neighbours_in_a_row(size), -(-len(linked) // (2 * max_genes // 3))):
        need = (size[own] / (size[own].max(axis=1, keepdims=True) + least)).max(axis=0)
        need[own[own < len(need)]] = -1
        genes = np.union1d(own, np.argsort(-need, kind="stable")[: max_genes - len(own)])
        blocks.append(Block(linked[genes], np.isin(genes, own)))
    return blocks


def _neighbours_in_a_row(size: np.ndarray) -> np.ndarray:
    """The genes, depth first along the tree of their strongest pairs."""
    n_genes, count = len(size), min(N_PARTNERS, size.shape[1])
    partners = np.argpartition(-size, count - 1, axis=1)[:, :count]
    costs = 1 / (1 + np.take_along_axis(size, partners, axis=1))
    root = int(costs.min(axis=1).argmin())
    # An edge from each gene to the root joins the parts that nothing else does.
    ends, costs = np.c_[partners, np.full(n_genes, root)], np.c_[costs, np.full(n_genes, 2)]
    costs[:, -1] *= ~(partners == root).any(axis=1)
    graph = sparse.csr_matrix((costs.ravel(), (np.repeat(range(n_genes), count + 1), ends.ravel())), (n_genes,) * 2)
    return csgraph.depth_first_order(csgraph.minimum_spanning_tree(graph), root, False, False)
