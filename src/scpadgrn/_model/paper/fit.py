"""The paper's method: Eq. 6 on clusters that are paired by rank."""

from dataclasses import replace

import numpy as np

from ..._parallel import Map, inline
from ..calls import by_cutoff
from ..clusters import Clusters
from ..network import Network
from ..prior import Prior
from ..result import Result
from .solve import fit_clusters

CUTOFF = 0.1
"""Weights are called beyond this share of their interval's strongest of the same sign."""


def fit_paper(
    clusters: Clusters,
    regulates: np.ndarray,
    *,
    prior: Prior | None,
    alpha: float | None,
    beta: float | None,
    solver: str,
    criterion: str = "cv",
    pool: Map = inline,
) -> Result:
    """`regulates` is a mask over the genes."""
    Y, regulators = np.stack(clusters.means), np.flatnonzero(regulates)
    weights = None
    if prior is not None:
        genes = np.argsort(~regulates, kind="stable")
        evidence = np.abs(_correlations(np.hstack(clusters.means), regulators))
        weights = prior.factors(genes, evidence[genes])[np.argsort(genes)]
    solution, tuning = fit_clusters(
        Y, regulators=regulators, weights=weights, alpha=alpha, beta=beta, solver=solver, criterion=criterion, pool=pool
    )
    own = regulators, np.arange(len(regulators))
    diagonal = np.zeros(Y[1:].shape[:2])
    diagonal[:, regulators] = solution.networks[:, *own]
    listed = np.count_nonzero(solution.coefficients, axis=1) > 0
    listed[own] = False
    target, column = np.nonzero(listed)
    weight = solution.networks[:, target, column]
    score, present = np.abs(weight), weight != 0
    network = Network(regulators[column], target, weight, score, score.mean(axis=0), present, present, diagonal)
    called = by_cutoff(network, CUTOFF)
    settings = {"alpha": solution.alpha, "beta": solution.beta, "n_clusters": Y.shape[2]}
    network = replace(network, supported=called, called=called)
    return Result(network, clusters, np.zeros_like(diagonal), solution, tuning, settings)


def _correlations(values: np.ndarray, regulators: np.ndarray) -> np.ndarray:
    centred = values - values.mean(axis=1, keepdims=True)
    centred /= np.linalg.norm(centred, axis=1, keepdims=True) + 1e-12
    return centred @ centred[regulators].T
