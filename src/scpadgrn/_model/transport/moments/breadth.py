"""How hidden factors are told from hubs: both make many genes covary, but a hidden factor touches nearly all.

The correlations R = loadings × loadingsᵀ are split as in robust PCA (Candès et al. 2011). H ⪰ 0, the hidden part,
minimises

    Σ Huber(R − H) + genes × trace(B H),

so a factor joins H if it sets the signs of the correlations among a larger share of the genes than its breadth B.
"""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from ...sampling import spread
from ..settings import Settings
from .components import Sample
from .hubs import regulons

MAX_GENES = 1000
"""The pairs of this many genes stand for all."""
N_STEPS = 40
UNREACHED = 2.0
"""A breadth that no factor has."""


def hidden_directions(
    loadings: np.ndarray, sample: Sample, n_regulators: int, led: np.ndarray, settings: Settings
) -> tuple[np.ndarray, np.ndarray]:
    """From 0 to 1, how hidden each of some orthogonal directions is, and those directions in columns.

    The genes × factors `loadings` are in the units of the sample's means. `led` projects on what a regulator causes.
    """
    scale, able = _evening_out(loadings, sample.residuals)
    evened = loadings * scale[:, None]
    genes = spread(np.argsort(np.square(evened).sum(axis=1), kind="stable"), MAX_GENES)
    basis, sizes, rotation = np.linalg.svd(evened[genes], full_matrices=False)

    n_factors = sizes.sum() ** 2 / (sizes @ sizes)
    breadth = min(settings.max_breadth, settings.breadth / np.sqrt(n_factors)) * np.eye(len(sizes))
    breadth += settings.trend_breadth * _along((sample.means * scale).T[genes], basis)
    breadth += settings.regulon_breadth * regulons(basis, evened[:n_regulators] @ rotation.T / sizes, sizes, settings)
    breadth += UNREACHED * rotation @ led @ rotation.T

    corner = settings.huber_corner / len(sample.residuals) ** 0.5
    hidden = _hidden_part(basis, np.diag(sizes**2), able * len(genes) * breadth, corner)
    shares, directions = np.linalg.eigh(hidden / np.outer(sizes, sizes))
    directions = rotation.T @ directions
    grade = np.interp(shares, settings.hidden_share, (0, 1))
    return grade * _large_enough(loadings @ directions, n_regulators, settings), directions


def _evening_out(loadings: np.ndarray, residuals: np.ndarray) -> tuple[np.ndarray, float]:
    """A factor for each gene, and the effective share of the genes that can then show a hidden factor.

    Shallow genes, known by their skewness, follow every factor less closely, and must not make a broad one look narrow.
    """
    squares = residuals * residuals
    order = np.argsort(np.einsum("ij,ij->j", squares, residuals) / squares.sum(axis=0) ** 1.5, kind="stable")
    usual = np.empty(len(order), np.float32)
    usual[order] = gaussian_filter1d(np.linalg.norm(loadings, axis=1)[order], 2 + len(order) / 20)
    scale = (usual**2 + 0.2 * np.mean(usual**2)) ** -0.5
    scale *= np.linalg.norm(usual) / np.linalg.norm(usual * scale)
    return scale, float(np.mean(usual * scale) ** 2 / np.mean(usual**2))


def _along(trends: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """The projection on the genes × times `trends`, in the coordinates of `basis`. Faint ones count for less."""
    shared, n_times = basis.T @ trends, trends.shape[1]
    return shared @ np.linalg.solve(trends.T @ trends + n_times * np.eye(n_times), shared.T)


def _hidden_part(basis: np.ndarray, whole: np.ndarray, penalty: np.ndarray, corner: float) -> np.ndarray:
    """H in the coordinates of `basis`, by accelerated projected gradient steps. Huber's loss bends at `corner`."""
    hidden = ahead = whole
    for step in range(N_STEPS):
        left = basis @ (whole - ahead).astype(np.float32) @ basis.T
        values, vectors = np.linalg.eigh(ahead + basis.T @ left.clip(-corner, corner, left) @ basis - corner * penalty)
        hidden, last = (vectors * np.maximum(values, 0)) @ vectors.T, hidden
        ahead = hidden + step / (step + 3) * (hidden - last)
    return hidden


def _large_enough(loadings: np.ndarray, n_regulators: int, settings: Settings) -> np.ndarray:
    """From 0 to 1: whether each factor has too many genes to be a chain of edges, and too many regulators for a hub."""
    size = np.abs(loadings)
    density = np.median(size, axis=0) / np.sqrt(np.square(size).mean(axis=0))
    one_sign = np.interp(np.abs(loadings.sum(axis=0)) / size.sum(axis=0), settings.one_sign, (0, 1))
    genes = np.interp(density * len(size) * (1 + 2 * one_sign), settings.factor_genes, (0, 1))
    return genes * np.maximum(one_sign, np.interp(density * n_regulators, settings.factor_regulators, (0, 1)))
