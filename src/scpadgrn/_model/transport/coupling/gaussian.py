"""Entropic optimal transport between time points, in the closed form that it has for Gaussian clouds.

The regulators x of a cell are coupled to all genes y of a later cell with a density proportional to exp(yᵀ K x). The
affinity K = I is the usual squared distance; a network in K favours the partners that it predicts. Then

    Cov(y, x) = Σy K P,  where P = Cov(x | y) solves  P + P Kᵀ Σy K P = Σx.

This is the closed form of Janati et al. (2020) for the cost −yᵀ K x. docs/method.md derives it.
"""

from functools import partial

import numpy as np
from scipy import sparse

from ...._parallel import Map, inline
from ...._solver.jit import kernel
from ..moments import average
from ..settings import PERSISTENCE, Settings
from ..system import System

SLOPE = 1 / np.sqrt(5, dtype=np.float32)
"""The derivative of `PERSISTENCE` in Σx or in Σy, off the diagonal too."""
ROWS = 256
"""Large products are spread over the workers in strips of this many."""


class GaussianTransport:
    """A `Coupling`. A plan costs regulators³, so with many of them neighbouring intervals share one."""

    def __init__(self, system: System, settings: Settings, pool: Map) -> None:
        covariances, shares, n = system.moments.covariances, system.shares, system.moments.n_regulators
        self.settings, self.pool, self.variances = settings, pool, covariances.diagonal(0, 1, 2)
        starts, ends = covariances[:-1, :, :n], covariances[1:]
        count = int(np.clip(settings.link_budget // n**3, 1, len(shares)))
        self.spans = [slice(run[0], run[-1] + 1) for run in np.array_split(range(len(shares)), count)]
        clouds = [(average(starts[s, :n], shares[s]), average(ends[s], shares[s])) for s in self.spans]
        self.clouds = [(np.linalg.cholesky(early), late) for early, late in clouds]
        # To first order: each interval's departure from its span, and the earlier values of the other genes.
        self.offsets = SLOPE * (starts + ends[:, :, :n])
        for span, (early, late) in zip(self.spans, clouds, strict=True):
            self.offsets[span, :n] -= SLOPE * (early + late[:n, :n])
            self.offsets[span, n:] -= PERSISTENCE * late[n:, :n]

    def lagged(self, network: np.ndarray) -> np.ndarray:
        plan_of, lagged = partial(transport, affinity(network, self.settings)), self.offsets.copy()
        plans = self.pool(plan_of, self.clouds) if len(self.clouds) > 1 else [plan_of(self.clouds[0], self.pool)]
        for span, plan in zip(self.spans, plans, strict=True):
            lagged[span] += plan
        return lagged

    def persistence(self) -> np.ndarray:
        return PERSISTENCE * self.variances[:-1]


def affinity(network: np.ndarray, settings: Settings) -> sparse.csr_array:
    """K = I + gain ((1 − reciprocity) A − reciprocity Aᵀ), as genes × regulators."""
    n, guide = network.shape[1], (settings.gain * (1 - settings.reciprocity) * network).astype(np.float32)
    guide[:n] -= settings.gain * settings.reciprocity * network[:n].T
    np.fill_diagonal(guide, 1)
    return sparse.csr_array(guide)


def transport(guide: sparse.csr_array, cloud: tuple[np.ndarray, np.ndarray], pool: Map = inline) -> np.ndarray:
    """Cov(y, x) under the affinity `guide`, given L of Σx = L Lᵀ, and Σy.

    With Lᵀ Kᵀ Σy K L = U Λ Uᵀ, the solution is P = L U diag(2 / (1 + √(1 + 4 Λ))) Uᵀ Lᵀ.
    """
    root, late = cloud
    guided = np.ascontiguousarray((guide.T @ late).T)
    vectors, values = _times(root, _times(root, guide.T @ guided, pool).T, pool), np.empty(len(root), np.float32)
    _eigh(vectors, values)
    factor = _times(root, vectors.T, pool, transposed=False) * np.sqrt(2 / (1 + np.sqrt(1 + 4 * np.maximum(values, 0))))
    conditional = factor @ factor.T
    return np.vstack(list(pool(partial(_right, conditional), np.array_split(guided, 1 + len(guided) // ROWS))))


def _right(matrix: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return rows @ matrix


def _times(root: np.ndarray, matrix: np.ndarray, pool: Map, transposed: bool = True) -> np.ndarray:
    """Lᵀ or L times a matrix, in strips that skip the zeros of L."""
    strips = partial(_strip, root.T if transposed else root, matrix, transposed)
    return np.vstack(list(pool(strips, range(0, len(root), ROWS))))


def _strip(triangle: np.ndarray, matrix: np.ndarray, upper: bool, first: int) -> np.ndarray:
    filled = slice(first, None) if upper else slice(first + ROWS)
    return triangle[first : first + ROWS, filled] @ matrix[filled]


@kernel
def _eigh(matrix: np.ndarray, values: np.ndarray) -> None:
    """Turn the rows of `matrix` into its eigenvectors. NumPy's works in double precision, and SciPy's holds the GIL."""
    found, vectors = np.linalg.eigh(matrix)
    for j in range(len(values)):
        values[j] = found[j]
        for i in range(len(values)):
            matrix[j, i] = vectors[i, j]
