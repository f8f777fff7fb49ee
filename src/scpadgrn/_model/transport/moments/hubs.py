"""How hidden factors are told from hubs, given genes × factors loadings. Both make many genes covary.

A hidden factor touches nearly all genes, many regulators among them, and none far more than the rest. A hub leaves
most genes alone, or else is itself the gene that follows the factor best. Each judgement is graded and free of any
choice of rotation, so that one cell more or less changes little.
"""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from ...sampling import spread
from ..settings import Settings

MAX_GENES = 1000
"""The pairs of this many genes stand for all."""
MAX_STARTS = 100
"""The regulators, with the largest loadings, from which to look for regulons."""
N_STEPS = 40
CORNER = 0.35
"""In standard errors: a smaller correlation has less than a full say by its sign."""
HUB_BREADTH = 2.0
"""A breadth that no factor reaches."""
EXPLAINED = (0.4, 0.72, 0.82), (0, 0.08, 1)
"""The share of a regulator's variance that the factors explain, and how surely it is then their cause. A gene that
merely follows a hidden factor has variance of its own."""


def hub_directions(correlations: np.ndarray, n_regulators: int, settings: Settings) -> np.ndarray:
    """A graded projection, factors × factors, on the directions that one regulator follows far best."""
    explained = np.square(correlations).sum(axis=1)
    signal = explained / np.maximum(1 - explained, 0.05)
    lead = signal[:n_regulators] / (np.partition(signal, -3)[-3] + 1e-12)
    grade = np.interp(lead, settings.lead, (0, 1)) * np.interp(explained[:n_regulators], *EXPLAINED)
    directions = correlations[:n_regulators] / np.sqrt(explained[:n_regulators, None] + 1e-12)
    return _projection(directions, grade)


def hidden_directions(
    loadings: np.ndarray,
    trends: np.ndarray,
    hubs: np.ndarray,
    usual: np.ndarray,
    n_regulators: int,
    n_cells: int,
    settings: Settings,
) -> tuple[np.ndarray, np.ndarray]:
    """From 0 to 1, how hidden each of some orthogonal directions is, and those directions in columns.

    The correlations R = loadings × loadingsᵀ are split as in robust PCA (Candès et al. 2011): the hidden part H ⪰ 0
    minimises Σ Huber(R − H) + genes × trace(B H). A factor joins H if it sets the signs of the correlations among a
    larger share of the genes than its breadth B, which is greater along `hubs` and along the genes × times `trends`.
    Shallow genes follow every factor less closely, and must not make a broad one look narrow: loadings are evened out
    by their `usual` size, and genes that can show no factor do not count.
    """
    scale = (usual**2 + 0.2 * np.mean(usual**2)) ** -0.5
    scale *= np.linalg.norm(usual) / np.linalg.norm(usual * scale)
    able = np.mean(usual * scale) ** 2 / np.mean(usual**2)
    loadings, trends = loadings * scale[:, None], trends * scale[:, None]
    genes = spread(np.argsort(np.square(loadings).sum(axis=1), kind="stable"), MAX_GENES)
    regulators, loadings, trends = loadings[:n_regulators], loadings[genes], trends[genes]
    basis, sizes, rotation = np.linalg.svd(loadings, full_matrices=False)

    n_factors, shared = sizes.sum() ** 2 / (sizes @ sizes), basis.T @ trends
    breadth = min(settings.max_breadth, settings.breadth / np.sqrt(n_factors)) * np.eye(len(sizes))
    along = shared @ np.linalg.solve(trends.T @ trends + trends.shape[1] * np.eye(trends.shape[1]), shared.T)
    breadth += settings.trend_breadth * along + HUB_BREADTH * rotation @ hubs @ rotation.T
    breadth += settings.regulon_breadth * _regulons(basis, regulators @ rotation.T / sizes, sizes, settings)
    hidden = _broad_part(basis, np.diag(sizes**2), able * len(genes) * breadth, CORNER / n_cells**0.5)
    shares, directions = np.linalg.eigh(hidden / np.outer(sizes, sizes))
    return np.interp(shares, (0.3, 0.8), (0, 1)), rotation.T @ directions  # the penalty shrinks the shares


def usual_sizes(loadings: np.ndarray, residuals: np.ndarray) -> np.ndarray:
    """For each gene, the mean size of the loadings of genes as shallow as it is, which their skewness tells."""
    squares = residuals * residuals
    skewness = np.einsum("ij,ij->j", squares, residuals) / squares.sum(axis=0) ** 1.5
    order = np.argsort(skewness, kind="stable")
    usual = np.empty(len(order), np.float32)
    usual[order] = gaussian_filter1d(np.linalg.norm(loadings, axis=1)[order], 2 + len(order) / 20)
    return usual


def are_broad(loadings: np.ndarray, n_regulators: int, settings: Settings) -> np.ndarray:
    """From 0 to 1: whether each factor has too many genes to be a chain of edges, and too many regulators for a hub."""
    size = np.abs(loadings)
    density = np.median(size, axis=0) / np.sqrt(np.square(size).mean(axis=0))
    one_sign = np.interp(np.abs(loadings.sum(axis=0)) / size.sum(axis=0), (0.8, 0.95), (0, 1))
    support = density * len(size) * (1 + 2 * one_sign) / settings.min_support
    return np.interp(support, (1, 1.2), (0, 1)) * np.maximum(
        one_sign, np.interp(density * n_regulators, (3, 5), (0, 1))
    )


def _regulons(basis: np.ndarray, regulators: np.ndarray, sizes: np.ndarray, settings: Settings) -> np.ndarray:
    """A graded projection on the directions that leave most genes alone, by projection pursuit from each regulator.

    `basis` and `regulators` are whitened loadings. Each step moves towards a smaller mean |loading|.
    """
    damping = sizes / np.sqrt(sizes**2 + 0.1 * np.mean(sizes**2))  # the weakest components are mostly noise
    points, starts = basis * damping, regulators * damping
    points /= np.sqrt(np.linalg.norm(points, axis=1, keepdims=True) + 1e-12)
    directions = starts[np.argsort(-np.linalg.norm(starts, axis=1), kind="stable")[:MAX_STARTS]].T
    regress = np.linalg.pinv(points)
    for _ in range(8):
        found = points @ directions
        found /= np.sqrt(np.square(found).mean(axis=0)) + 1e-12
        directions = regress @ (found - 0.87 * np.tanh(1.5 * found))
    found = points @ directions
    grade = np.interp(
        np.abs(found).mean(axis=0) / np.sqrt(np.square(found).mean(axis=0) + 1e-24), settings.sparsity, (1, 0)
    )
    directions *= damping[:, None]
    return _projection(directions.T / (np.linalg.norm(directions, axis=0)[:, None] + 1e-12), grade)


def _projection(directions: np.ndarray, grade: np.ndarray) -> np.ndarray:
    """On unit rows, each to the degree of its grade, and to no greater degree however many coincide."""
    directions, grade = directions[grade > 0], grade[grade > 0]
    overlap = ((directions @ directions.T) ** 4).sum(axis=1)
    values, vectors = np.linalg.eigh((directions.T * (grade / np.maximum(overlap, 1))) @ directions)
    return (vectors * np.minimum(values, 1)) @ vectors.T


def _broad_part(basis: np.ndarray, whole: np.ndarray, penalty: np.ndarray, corner: float) -> np.ndarray:
    """H in the coordinates of `basis`, by accelerated projected gradient steps. Huber's loss bends at `corner`."""
    hidden = ahead = whole
    for step in range(N_STEPS):
        left = basis @ (whole - ahead).astype(np.float32) @ basis.T
        values, vectors = np.linalg.eigh(ahead + basis.T @ left.clip(-corner, corner, left) @ basis - corner * penalty)
        hidden, last = (vectors * np.maximum(values, 0)) @ vectors.T, hidden
        ahead = hidden + step / (step + 3) * (hidden - last)
    return hidden
