"""Count the called edges that touch gene sets, given or random."""

from collections.abc import Iterator
from typing import Literal

import numpy as np
from scipy import sparse

from ..._solver.jit import kernel

BATCH = 250  # random sets held at once

Sign = Literal["all", "activating", "repressing"]


class Graph:
    """The called edges, as lists of neighbours.

    Parameters
    ----------
    source, target
        Each pair's genes, as positions.
    called
        Intervals × pairs, boolean.
    order
        All positions, sorted by gene name. Random draws and ties follow it, so that the genes' order does not matter.
    """

    def __init__(self, source: np.ndarray, target: np.ndarray, called: np.ndarray, order: np.ndarray) -> None:
        pairs = np.flatnonzero(called.any(axis=0))
        ends = np.concatenate([source[pairs], target[pairs]])
        by_gene = np.argsort(ends, kind="stable")
        self._partner = np.concatenate([target[pairs], source[pairs]])[by_gene].astype(np.int32)
        self._called = np.ascontiguousarray(called.T[np.tile(pairs, 2)[by_gene]])
        self._start = np.searchsorted(ends[by_gene], np.arange(len(order) + 1))
        self.degree = np.column_stack([np.bincount(ends[by_gene][c], minlength=len(order)) for c in self._called.T])
        """Genes × intervals: edges in and out."""
        self.n_edges = called.sum(axis=1)
        self.connected = order[self.degree[order].any(axis=1)]
        """The paper's V: genes with an edge in any interval."""

    def touched(self, sets: np.ndarray) -> np.ndarray:
        """Sets × genes × intervals: the edges that touch the first 1, 2, … genes of each row of `sets`."""
        bounds = np.arange(len(sets) + 1) * sets.shape[1]
        return self._running(sets.ravel(), bounds).reshape(*sets.shape, -1)

    def touched_by(self, members: sparse.csr_array) -> np.ndarray:
        """Sets × intervals: the edges that touch each row of a membership matrix, sets × genes."""
        total = np.zeros((members.shape[0], len(self.n_edges)), np.int32)
        filled = np.diff(members.indptr) > 0
        total[filled] = self._running(members.indices, members.indptr)[members.indptr[1:][filled] - 1]
        return total

    def random_sets(self, size: int, n_sets: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
        """Batches of random sets of connected genes, one a row. A row's first k genes do not depend on `size`."""
        for start in range(0, n_sets, BATCH):
            yield _draw(self.connected, rng.spawn(1)[0].random((size, min(BATCH, n_sets - start))))

    def _running(self, genes: np.ndarray, bounds: np.ndarray) -> np.ndarray:
        genes, bounds = genes.astype(np.int64), bounds.astype(np.int64)
        return _running_counts(genes, bounds, self._start, self._partner, self._called, self.degree)


def signed_calls(called: np.ndarray, weight: np.ndarray, sign: Sign) -> np.ndarray:
    """The calls of one sign, or all."""
    if sign not in ("all", "activating", "repressing"):
        raise ValueError(f"`sign` must be 'all', 'activating' or 'repressing', not {sign!r}.")
    return called if sign == "all" else called & ((weight > 0) == (sign == "activating"))


def monte_carlo_pvalue(n_extreme: np.ndarray, n_random: int) -> np.ndarray:
    """The observed set counts as one more draw, so that the p-value is valid and never zero."""
    return (1 + n_extreme) / (1 + n_random)


@kernel
def _running_counts(
    genes: np.ndarray,
    bounds: np.ndarray,
    start: np.ndarray,
    partner: np.ndarray,
    called: np.ndarray,
    degree: np.ndarray,
) -> np.ndarray:
    """Grow each set gene by gene: a gene adds its degree, less its edges to the genes before it."""
    n_genes, n_intervals = degree.shape
    counts = np.empty((len(genes), n_intervals), np.int32)
    inside = np.zeros(n_genes, np.uint8)
    shared = np.empty(2 * n_genes, np.int64)
    for s in range(len(bounds) - 1):
        total = np.zeros(n_intervals, np.int32)
        for i in range(bounds[s], bounds[s + 1]):
            gene, n_shared = genes[i], 0
            for edge in range(start[gene], start[gene + 1]):  # no branch: it could not be predicted
                shared[n_shared] = edge
                n_shared += inside[partner[edge]]
            for k in range(n_shared):
                for t in range(n_intervals):
                    total[t] -= called[shared[k], t]
            for t in range(n_intervals):
                total[t] += degree[gene, t]
                counts[i, t] = total[t]
            inside[gene] = 1
        for i in range(bounds[s], bounds[s + 1]):
            inside[genes[i]] = 0
    return counts


@kernel
def _draw(genes: np.ndarray, uniform: np.ndarray) -> np.ndarray:
    """The first steps of one Fisher–Yates shuffle for each column of `uniform`."""
    size, n_sets = uniform.shape
    sets = np.empty((n_sets, size), np.int64)
    for s in range(n_sets):
        pool = genes.copy()
        for i in range(size):
            pick = i + int(uniform[i, s] * (len(pool) - i))
            sets[s, i], pool[pick] = pool[pick], pool[i]
    return sets
