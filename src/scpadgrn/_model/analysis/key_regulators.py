"""The genes whose removal from a set flattens its DGIE."""

from dataclasses import dataclass

import numpy as np

from .dgie import ROUNDING, score
from .graph import Graph, monte_carlo_pvalue


@dataclass(frozen=True)
class Ranking:
    """The paper's procedure on sets of one size. Every array has sets first; genes are in order of rank."""

    genes: np.ndarray
    """Sets × genes: positions."""
    dgie_without: np.ndarray
    """Sets × genes × intervals: DGIE without the one gene."""
    dgie_after: np.ndarray
    """Sets × (genes + 1) × intervals: DGIE without the first 0, 1, … genes. NaN without all of them."""
    sd_without: np.ndarray
    sd_after: np.ndarray
    n_complex: np.ndarray
    """How many of the first genes form the complex."""

    @classmethod
    def empty(cls, n_intervals: int) -> "Ranking":
        """One set with no gene to rank."""
        after = np.full((1, 1, n_intervals), np.nan)
        return cls(np.empty((1, 0), int), after[:, 1:], after, after[:, 1:, 0], after[..., 0], np.zeros(1, int))

    @property
    def gene_drop(self) -> np.ndarray:
        return self.sd_after[:, :1] - self.sd_without

    @property
    def complex_drop(self) -> np.ndarray:
        return self.sd_after[:, 0] - self.sd_after[np.arange(len(self.genes)), self.n_complex]


def key_regulators(graph: Graph, genes: np.ndarray) -> Ranking:
    """Rank the connected ones of `genes`, as a batch of one. Empty without two of them and two intervals with edges."""
    genes = graph.connected[np.isin(graph.connected, genes)]
    if len(genes) < 2 or np.count_nonzero(graph.n_edges) < 2:
        return Ranking.empty(len(graph.n_edges))
    return _rank(graph, genes[None])


def pvalues(graph: Graph, found: Ranking, n_random: int, rng: np.random.Generator) -> tuple[np.ndarray, float]:
    """How often a random set's best gene lowers the deviation as much as each gene, and its complex as the complex."""
    nulls = (_rank(graph, sets) for sets in graph.random_sets(found.genes.size, n_random, rng))
    best_gene, best_complex = np.hstack([[null.gene_drop[:, 0], null.complex_drop] for null in nulls])
    genes = (best_gene >= found.gene_drop.T - ROUNDING).sum(axis=1)
    together = (best_complex >= found.complex_drop - ROUNDING).sum()
    return monte_carlo_pvalue(genes, n_random), float(monte_carlo_pvalue(together, n_random))


def _rank(graph: Graph, sets: np.ndarray) -> Ranking:
    size = sets.shape[1]
    # What a gene adds in both directions of growth, less its degree, is its edges to genes outside the set.
    forward, backward = graph.touched(sets), graph.touched(sets[:, ::-1])
    added = np.diff(forward, axis=1, prepend=0) + np.diff(backward, axis=1, prepend=0)[:, ::-1]
    without = score(graph, forward[:, -1:] - (added - graph.degree[sets]), size - 1)
    sd_without = _deviation(graph, without)

    ranked = np.arange(len(sets))[:, None], np.argsort(sd_without, axis=1, kind="stable")
    genes = sets[ranked]
    left = np.pad(graph.touched(genes[:, ::-1])[:, ::-1], [(0, 0), (0, 1), (0, 0)])
    after = score(graph, left, np.arange(size, -1, -1)[:, None])
    sd_after = _deviation(graph, after)
    n_complex = np.cumprod(np.diff(sd_after, axis=1) < -ROUNDING, axis=1).sum(axis=1)
    return Ranking(genes, without[ranked], after, sd_without[ranked], sd_after, n_complex)


def _deviation(graph: Graph, scores: np.ndarray) -> np.ndarray:
    return scores[..., graph.n_edges > 0].std(axis=-1, ddof=1).round(12)  # so that equal values tie
