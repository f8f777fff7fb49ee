"""Where genes go: evenly spaced places in the unit disc, so that no two nodes overlap."""

import networkx as nx
import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

RING = 16  # up to this many genes stand on a circle
ASSIGNED = 500  # past this many, a force layout and its assignment to places cost too much


def layout(n_genes: int, ends: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Genes × 2, for edges whose `ends` are 2 × edges. Genes joined by large absolute weights lie close together."""
    places, (source, target) = _places(n_genes), ends
    if not len(source):
        return places
    if n_genes > ASSIGNED:  # the best connected in the middle
        degree = np.bincount(ends.ravel(), minlength=n_genes)
        return places[np.argsort(np.argsort(-degree, kind="stable"))]

    adjacency = np.zeros((n_genes, n_genes))
    adjacency[source, target] = np.sqrt(np.abs(weight) / np.abs(weight).max())
    adjacency += adjacency.T
    xy = np.array(list(nx.spring_layout(nx.from_numpy_array(adjacency), seed=0, iterations=30).values()))
    adjacency += np.diag(0.5 * adjacency.sum(axis=1) + 1e-3)
    for _ in range(12):  # take the nearest free places, then move towards the neighbours
        xy = places[linear_sum_assignment(cdist(xy, places, "sqeuclidean"))[1]]
        settled, xy = xy, adjacency @ xy / adjacency.sum(axis=1, keepdims=True)
    return settled


def _places(n: int) -> np.ndarray:
    """A ring, or a sunflower, on which few places are in line."""
    i = np.arange(n)
    if n <= RING:
        radius, angle = np.ones(n), np.pi / 2 - 2 * np.pi * i / max(n, 1)
    else:
        radius, angle = np.sqrt((i + 0.5) / n), i * np.pi * (3 - np.sqrt(5))
    return radius[:, None] * direction(angle)


def direction(angle: np.ndarray) -> np.ndarray:
    return np.stack([np.cos(angle), np.sin(angle)], axis=-1)
