"""Random gene sets of a given make-up.

Only regulators have targets, so they have far more edges than other genes. A set is therefore compared with random
sets that hold as many regulators, and as many other genes, all from among the genes that have an edge.
"""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from ..._solver.jit import kernel
from .graph import Graph

BATCH = 250  # random sets held at once


class RandomSets:
    """Draws from a graph whose sources all lie in the mask `regulators`."""

    def __init__(self, graph: Graph, regulators: np.ndarray) -> None:
        self.graph, self.regulators = graph, regulators
        regulates = regulators[graph.connected]
        self.pools = graph.connected[regulates], graph.connected[~regulates]

    def make_up(self, members: sparse.csr_array) -> np.ndarray:
        """Sets × (regulators, other genes), for a membership matrix."""
        return np.column_stack([members[:, pool].sum(axis=1) for pool in self.pools]).astype(np.int64)

    def draw(self, make_up: np.ndarray, n_sets: int, rng: np.random.Generator) -> Iterator[list[np.ndarray]]:
        """Batches of regulators and of other genes, one set a row. A row's first genes do not depend on `make_up`."""
        for start in range(0, n_sets, BATCH):
            (batch_rng,), n_rows = rng.spawn(1), min(BATCH, n_sets - start)
            kinds = zip(self.pools, make_up, [batch_rng, *batch_rng.spawn(1)], strict=True)
            yield [_shuffle(pool, stream.random((size, n_rows))) for pool, size, stream in kinds]

    def touched(self, make_ups: np.ndarray, n_sets: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
        """Batches of random sets × make-ups × intervals: the edges that they touch. `make_ups` are sorted rows."""
        for regulators, others in self.draw(make_ups.max(axis=0), n_sets, rng):
            yield self.graph.touched_jointly(regulators, others, make_ups)

    def mean_touched(self, make_ups: np.ndarray) -> np.ndarray:
        """Make-ups × intervals: the exact mean of `touched`, from the chance that a set holds neither end."""
        sizes = np.array([len(pool) for pool in self.pools])
        no_regulator, no_other = (1 - make_ups / np.maximum(sizes, 1)).T
        no_second = 1 - make_ups[:, 0] / max(sizes[0] - 1, 1)
        n_between = self.graph.called[:, self.regulators[self.graph.target]].sum(axis=1)
        missed = np.outer(no_second, n_between) + np.outer(no_other, self.graph.n_edges - n_between)
        return self.graph.n_edges - no_regulator[:, None] * missed


def monte_carlo_pvalue(n_extreme: np.ndarray, n_random: int) -> np.ndarray:
    """The observed set counts as one more draw, so that the p-value is valid and never zero."""
    return (1 + n_extreme) / (1 + n_random)


@kernel
def _shuffle(genes: np.ndarray, uniform: np.ndarray) -> np.ndarray:
    """The first steps of one Fisher–Yates shuffle for each column of `uniform`."""
    size, n_sets = uniform.shape
    sets = np.empty((n_sets, size), np.int64)
    for s in range(n_sets):
        pool = genes.copy()
        for i in range(size):
            pick = i + int(uniform[i, s] * (len(pool) - i))
            sets[s, i], pool[pick] = pool[pick], pool[i]
    return sets
