"""Entropic optimal transport between time points, in the closed form that it has for Gaussian clouds.

A cell x is coupled to a later cell y with a density proportional to exp(yᵀ K x). The affinity K = I is the usual
squared distance with ε = 2; a network in K favours the partners that it predicts.
"""

from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise
from typing import Self

import numpy as np
from scipy import sparse

from ...._log import progress
from ...._parallel import Map
from ...._solver.jit import kernel
from ..moments import average
from ..settings import Settings
from ..system import System


class GaussianTransport:
    """A `Coupling`. Each transport plan costs genes³, so with many genes neighbouring intervals share one."""

    def __init__(self, system: System, settings: Settings, pool: Map) -> None:
        self.system, self.settings, self.pool = system, settings, pool

    def pooled(self, network: np.ndarray) -> np.ndarray:
        if not network.any():
            return self._by_distance[0]
        if len(network) <= self.settings.max_recoupled:
            return self._average(network)[0]
        cross, conditional = self._by_distance
        return cross + response(network, conditional, self.settings, self.pool)

    def by_interval(self, network: np.ndarray) -> np.ndarray:
        n_intervals, covariances, slope = len(self.system.shares), self.system.covariances, self.settings.slope
        spans = Spans.of(self.system, n_intervals if len(network) <= self.settings.many_genes else -(-n_intervals // 4))
        plans = self.pool(partial(transport, affinity(network, self.settings)), spans.clouds)
        plans = iter(progress(plans, "Coupling", len(spans.clouds)))
        cross = covariances[:-1] + covariances[1:]
        cross *= slope
        for members, (early, late), (shared, _) in zip(spans.members, spans.clouds, plans, strict=True):
            cross[members] += shared - slope * (early + late)
        return cross

    @cached_property
    def _spans(self) -> "Spans":
        return Spans.of(self.system, self.settings.round_cost // len(self.system.genes) ** 3)

    @cached_property
    def _by_distance(self) -> tuple[np.ndarray, np.ndarray]:
        return self._average(np.zeros(self.system.weights.shape, np.float32))

    def _average(self, network: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        plans = np.array(list(self.pool(partial(transport, affinity(network, self.settings)), self._spans.clouds)))
        return average(plans[:, 0], self._spans.shares), average(plans[:, 1], self._spans.shares)


@dataclass(frozen=True)
class Spans:
    """Runs of neighbouring intervals."""

    members: list[slice]
    shares: np.ndarray
    clouds: list[tuple[np.ndarray, np.ndarray]]
    """The mean covariances at their starts and at their ends."""

    @classmethod
    def of(cls, system: System, count: int) -> Self:
        """At least two, where there are two intervals."""
        shares, starts, ends = system.shares, system.covariances[:-1], system.covariances[1:]
        bounds = np.linspace(0, len(shares), 1 + min(len(shares), max(2, count))).astype(int)
        members = [slice(*pair) for pair in pairwise(bounds)]
        clouds = [(average(starts[m], shares[m]), average(ends[m], shares[m])) for m in members]
        return cls(members, np.add.reduceat(shares, bounds[:-1]), clouds)


def affinity(network: np.ndarray, settings: Settings) -> sparse.csr_array:
    """K, for a network that has no diagonal."""
    guide = settings.gain * ((1 - settings.reciprocity) * network - settings.reciprocity * network.T)
    np.fill_diagonal(guide, 1)
    return _as_sparse(guide)


def transport(guide: sparse.csr_array, covariances: tuple[np.ndarray, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Cov(y, x) and Cov(x | y) under the affinity `guide`, given Cov(x) and Cov(y)."""
    early, late = covariances
    root, late_k = np.linalg.cholesky(early), (guide.T @ late).T
    vectors, values = root.T @ (guide.T @ late_k) @ root, np.empty(len(root), np.float32)
    _eigh(vectors, values)
    vectors *= np.sqrt(2 / (1 + np.sqrt(1 + 4 * np.maximum(values, 0))))[:, None]
    factor = vectors @ root.T
    conditional = factor.T @ factor
    return late_k @ conditional, conditional


def response(network: np.ndarray, conditional: np.ndarray, settings: Settings, pool: Map) -> np.ndarray:
    """What a network adds to Cov(y, x) of a coupling by distance alone, whose Cov(x | y) is `conditional`.

    This is the derivative for standardised genes, damped around strong edges as the coupling itself is.
    """
    edges = sparse.coo_array(affinity(network, settings) - sparse.eye_array(len(network), dtype=np.float32))
    squares = edges.power(2)
    edges.data /= np.sqrt(1 + settings.saturation * (squares.sum(axis=1)[edges.row] + squares.sum(axis=0)[edges.col]))
    change = sparse.csr_array(settings.forward * edges - settings.backward * edges.T) @ conditional
    return np.hstack(list(pool(partial(np.matmul, conditional), np.array_split(change, 2, axis=1))))


def _as_sparse(matrix: np.ndarray) -> sparse.csr_array:
    """Several times as fast as the constructor."""
    entries = np.flatnonzero(matrix != 0)
    starts = np.searchsorted(entries, np.arange(len(matrix) + 1) * len(matrix))
    return sparse.csr_array((matrix.flat[entries].astype(np.float32), entries % len(matrix), starts), matrix.shape)


@kernel
def _eigh(matrix: np.ndarray, values: np.ndarray) -> None:
    """Turn the rows of `matrix` into its eigenvectors. NumPy's works in double precision, and SciPy's holds the GIL."""
    found, vectors = np.linalg.eigh(matrix)
    for j in range(len(values)):
        values[j] = found[j]
        for i in range(len(values)):
            matrix[j, i] = vectors[i, j]
