"""Clusters of similar cells, which keep branches apart where cuts along pseudotime would mix them."""

from numbers import Integral

import numpy as np

from ..cluster import Clusters, summarise
from ..course import TimeCourse
from .moments import Moments, spread

N_CLUSTERS = 100
N_COMPONENTS = 20
CELLS_PER_CENTRE = 20
"""k-means places its centres on a sample of this many cells for each."""


def count_clusters(n_clusters: int | None) -> int:
    if n_clusters is not None and (not isinstance(n_clusters, Integral) or n_clusters < 1):
        raise ValueError(f"n_clusters must be a whole number of at least 1, or None; got {n_clusters!r}.")
    return N_CLUSTERS if n_clusters is None else int(n_clusters)


def components(moments: Moments, rng: np.random.Generator) -> np.ndarray:
    """Genes × a few: the main directions in which cells of one time differ, by subspace iteration."""
    covariance = moments.covariances.sum(axis=0)
    basis = rng.standard_normal((covariance.shape[1], N_COMPONENTS), np.float32)
    for _ in range(3):
        basis = covariance.T @ np.linalg.qr(covariance @ basis)[0]
    return np.linalg.qr(covariance @ basis)[0]


def cluster_by_similarity(course: TimeCourse, basis: np.ndarray, n_clusters: int) -> Clusters:
    """At most `n_clusters` for each time, by k-means along `basis`, numbered in the order of their cells."""
    points = np.empty((course.n_obs, basis.shape[1]), np.float32)
    exact = np.float64(basis)  # so that rounding does not depend on how the cells are stored
    for positions, block in course.chunks():
        points[positions] = block @ exact
    return summarise(course, [_k_means(points[cells], n_clusters) for cells in course.cells])


def _k_means(points: np.ndarray, n_clusters: int) -> np.ndarray:
    if len(points) <= n_clusters:
        return np.arange(len(points))
    points = points - points.mean(axis=0)
    sample = spread(points, CELLS_PER_CENTRE * n_clusters)
    centres = spread(sample, n_clusters)
    for _ in range(5):
        members = np.float32(_nearest(sample, centres) == np.arange(len(centres))[:, None])
        members = members[members.any(axis=1)]
        centres = members @ sample / members.sum(axis=1, keepdims=True)
    parts = np.array_split(points, -(-len(points) // 10_000))
    _, cluster = np.unique(np.concatenate([_nearest(part, centres) for part in parts]), return_inverse=True)
    mean_rank = np.bincount(cluster, np.arange(len(points))) / np.bincount(cluster)
    return np.argsort(np.argsort(mean_rank, kind="stable"))[cluster]


def _nearest(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    return np.argmax(points @ centres.T - (centres**2).sum(axis=1) / 2, axis=1)
