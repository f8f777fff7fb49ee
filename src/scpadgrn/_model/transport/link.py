"""Entropic optimal transport between time points, in the closed form that it has for Gaussian clouds.

A cell x is linked to a later cell y with a density proportional to exp(yᵀ K x). The affinity K = I is the usual
squared distance with ε = 2; a network in K favours the partners that it predicts. A regression needs only Cov(y, x).
"""

from functools import partial

import numpy as np
from scipy import sparse

from ..._parallel import Map
from ..._solver.jit import kernel

GAIN = 3.0
"""The network's weight in K. It is above 1 because the lasso and measurement noise both shrink the effects."""
RECIPROCITY = 0.1
"""The share of each edge that K takes from the reverse one, so that the two compete instead of growing together."""
FORWARD, BACKWARD, SATURATION = 1.35, 0.5, 0.6
"""In `response`: the weights of an edge and of its reverse, and how soon they saturate."""


def affinity(network: np.ndarray) -> sparse.csr_array:
    """K, for a network that has no diagonal."""
    guide = GAIN * ((1 - RECIPROCITY) * network - RECIPROCITY * network.T)
    np.fill_diagonal(guide, 1)
    return _as_sparse(guide)


def link(guide: sparse.csr_array, covariances: tuple[np.ndarray, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Cov(y, x) and Cov(x | y) under the affinity `guide`, given Cov(x) and Cov(y)."""
    early, late = covariances
    root, pulled = np.linalg.cholesky(early), (guide.T @ late).T
    vectors, values = root.T @ (guide.T @ pulled) @ root, np.empty(len(root), np.float32)
    _eigh(vectors, values)
    vectors *= np.sqrt(2 / (1 + np.sqrt(1 + 4 * np.maximum(values, 0))))[:, None]
    factor = vectors @ root.T
    ancestors = factor.T @ factor
    return pulled @ ancestors, ancestors


def response(network: np.ndarray, ancestors: np.ndarray, pool: Map) -> np.ndarray:
    """What a network adds to Cov(y, x) of a link by distance alone, whose Cov(x | y) is `ancestors`.

    This is the derivative for standardised genes, damped around strong edges as the link itself is.
    """
    edges = sparse.coo_array(affinity(network) - sparse.eye_array(len(network), dtype=np.float32))
    squares = edges.power(2)
    edges.data /= np.sqrt(1 + SATURATION * (squares.sum(axis=1)[edges.row] + squares.sum(axis=0)[edges.col]))
    change = sparse.csr_array(FORWARD * edges - BACKWARD * edges.T) @ ancestors
    return np.hstack(list(pool(partial(np.matmul, ancestors), np.array_split(change, 2, axis=1))))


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
