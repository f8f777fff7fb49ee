"""The paper's simulation of cluster-level data."""

from typing import NamedTuple

import numpy as np


class SimulatedClusters(NamedTuple):
    """Cluster-level expression, and the networks that made it."""

    Y: np.ndarray
    """Times × genes × clusters."""
    networks: np.ndarray
    """Intervals × targets × regulators."""


def simulate_clusters(
    n_genes: int = 100,
    *,
    n_clusters: int | None = None,
    n_times: int = 5,
    noise: float = 0.01,
    density: float = 0.01,
    rng: int | np.random.Generator | None = 0,
) -> SimulatedClusters:
    """Simulate clusters that follow the paper's equation, Y(t+1) = Y(t) + A(t) Y(t).

    Y(1) holds the clusters' mean log counts, over ten cells for each gene drawn from a gamma-Poisson model in the
    style of Splatter. Each A(t) is a matrix of zeros and ones, drawn afresh.

    Parameters
    ----------
    n_genes
        Number of genes.
    n_clusters
        Number of clusters; by default the number of genes.
    n_times
        Number of time points.
    noise
        Standard deviation of the Gaussian noise that is added to Y at the end.
    density
        Share of the entries of each A(t) that are 1.
    rng
        Seed or generator.

    Returns
    -------
    A named tuple of ``Y`` (times × genes × clusters) and the true ``networks`` (intervals × targets × regulators).

    Examples
    --------
    >>> import scpadgrn as spg
    >>> Y, networks = spg.datasets.simulate_clusters(50, n_clusters=30)
    >>> Y.shape, networks.shape
    ((5, 50, 30), (4, 50, 50))
    """
    n_clusters = n_genes if n_clusters is None else n_clusters
    for name, count, least in ("n_genes", n_genes, 1), ("n_clusters", n_clusters, 1), ("n_times", n_times, 2):
        if count < least:
            raise ValueError(f"{name} must be at least {least}, not {count}.")
    if not (0 <= noise < np.inf and 0 <= density <= 1):
        raise ValueError(f"noise must be at least 0 and density from 0 to 1, not {noise} and {density}.")
    rng = np.random.default_rng(rng)
    Y = np.empty((n_times, n_genes, n_clusters))
    Y[0] = _splatter_clusters(n_genes, n_clusters, max(1, 10 * n_genes // n_clusters), rng)
    networks = np.zeros((n_times - 1, n_genes, n_genes))
    for t, network in enumerate(networks):
        network.flat[rng.choice(network.size, round(density * network.size), replace=False)] = 1
        Y[t + 1] = Y[t] + network @ Y[t]
    return SimulatedClusters(Y + rng.normal(0, noise, Y.shape), networks)


def _splatter_clusters(n_genes: int, n_clusters: int, cells_each: int, rng: np.random.Generator) -> np.ndarray:
    """Genes × clusters, from the model of Splatter (Zappia et al. 2017), with every gene varying between clusters."""
    level = 0.01 + rng.gamma(0.6, size=(n_genes, 1, 1))  # no gene is silent: its edges would leave no trace
    share = level * rng.lognormal(0, 0.5, (n_genes, n_clusters, 1))
    mean = share / share.sum(axis=0) * rng.lognormal(11, 0.2, (n_clusters, cells_each))
    dispersion = (0.1 + mean**-0.5) ** 2 * 60 / rng.chisquare(60, (n_genes, 1, 1))
    return np.log1p(rng.poisson(rng.gamma(1 / dispersion, mean * dispersion))).mean(axis=2)
