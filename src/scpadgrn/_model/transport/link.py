"""Entropic optimal transport between time points, in the closed form that it has for Gaussian clouds.

A cell x is linked to a later cell y with a density proportional to exp(yᵀ K x). The affinity K = I is the usual
squared distance with ε = 2; a network in K favours the partners that it predicts. A regression needs only Cov(y, x).
"""

import numpy as np
from scipy import sparse

from ..._solver.jit import kernel

GAIN = 3.0
"""The network's weight in K. It is above 1 because the lasso and measurement noise both shrink the effects."""
RECIPROCITY = 0.1
"""The share of each edge that K takes from the reverse one, so that the two compete instead of growing together."""


def affinity(network: np.ndarray) -> sparse.csr_array:
    """K, for a network that has no diagonal."""
    guide = GAIN * ((1 - RECIPROCITY) * network - RECIPROCITY * network.T)
    np.fill_diagonal(guide, 1)
    return sparse.csr_array(guide, dtype=np.float32)


def link(guide: sparse.csr_array, covariances: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
    """Cov(y, x) under the affinity `guide`, given Cov(x) and Cov(y)."""
    early, late = covariances
    root = np.linalg.cholesky(early)
    pushed = guide @ root
    pulled = late @ pushed
    vectors, values = pushed.T @ pulled, np.empty(len(root), np.float32)
    _eigh(vectors, values)
    vectors *= np.sqrt(2 / (1 + np.sqrt(1 + 4 * np.maximum(values, 0))))[:, None]
    return pulled @ (vectors.T @ vectors) @ root.T


@kernel
def _eigh(matrix: np.ndarray, values: np.ndarray) -> None:
    """Turn the rows of `matrix` into its eigenvectors. NumPy's works in double precision, and SciPy's holds the GIL."""
    found, vectors = np.linalg.eigh(matrix)
    for j in range(len(values)):
        values[j] = found[j]
        for i in range(len(values)):
            matrix[j, i] = vectors[i, j]
