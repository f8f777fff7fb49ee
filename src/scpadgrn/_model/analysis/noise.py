"""Whether a set's share of the edges changes over time by more than chance gains and losses of edges would make it.

Another sample of cells would call a few edges in other intervals. So under the null hypothesis each pair's change is
as likely to have gone the other way. The set's change is a sum over pairs, and is compared with the same sum under
random signs. A change that rests on two or three edges is then never significant, however steady all others are.
"""

import numpy as np
from scipy import sparse
from scipy.stats import chi2

from .graph import Graph


def trend_pvalue(graph: Graph, members: sparse.csr_array) -> np.ndarray:
    """For each set: against a steady rise or fall."""
    steps = np.flatnonzero(graph.n_edges)
    return _pvalue(graph, members, (steps - steps.mean() if len(steps) else steps)[:, None])


def change_pvalue(graph: Graph, members: sparse.csr_array, *, relative: bool = True) -> np.ndarray:
    """For each set: against any difference between intervals, in its share of the edges or else in their number."""
    n_intervals = int(np.count_nonzero(graph.n_edges))
    return _pvalue(graph, members, n_intervals * np.eye(n_intervals) - 1, relative=relative)


def _pvalue(graph: Graph, members: sparse.csr_array, contrasts: np.ndarray, *, relative: bool = True) -> np.ndarray:
    """`contrasts` are intervals with edges × ways to change, and each sums to zero."""
    change = graph.called[graph.n_edges > 0].T @ contrasts
    n_calls, share = graph.called.sum(axis=0), np.zeros(members.shape[0])
    if relative and n_calls.any():
        change = change - np.outer(n_calls, change.sum(axis=0) / n_calls.sum())  # beyond that of the whole network
        share = graph.touched_by(members).sum(axis=1) / n_calls.sum()
    if np.allclose(change, 0):
        return np.ones(members.shape[0])

    def total(values: np.ndarray, power: int) -> np.ndarray:
        """A pair raises the set's share in proportion to 1 − share if it touches the set, and else lowers it."""
        inside = _sum_touching(graph, members, values)
        return (1 - share) ** power * inside + (-share) ** power * (values.sum() - inside)

    observed = np.linalg.norm([total(column, 1) for column in change.T], axis=0)
    size = (change**2).sum(axis=1)
    variance = np.maximum(total(size, 2), np.finfo(float).eps)
    one_pair = np.sqrt(np.abs(total(size**2, 4)) / variance)  # a correction for continuity
    covariance = change.T @ change
    freedom = covariance.trace() ** 2 / (covariance**2).sum()  # Satterthwaite's
    return chi2.sf(freedom * np.maximum(observed - one_pair, 0).round(9) ** 2 / variance, freedom)


def _sum_touching(graph: Graph, members: sparse.csr_array, values: np.ndarray) -> np.ndarray:
    """For each set, the sum of the pairs' values over those with an end in it."""
    matrix = sparse.csr_array((values, (graph.source, graph.target)), shape=(members.shape[1],) * 2)
    return members @ (matrix.sum(axis=0) + matrix.sum(axis=1)) - ((members @ matrix) * members).sum(axis=1)
