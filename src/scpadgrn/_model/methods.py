"""The two methods, from a time course to a result."""

from dataclasses import asdict, dataclass, replace

from functools import reduce

import numpy as np
import pandas as pd

from .._parallel import Map
from .._solver.exact import _add_traces
from .._solver.problem import Solution
from .calls import by_cutoff
from .cluster import Clusters
from .course import TimeCourse
from .network import Network
from .prior import Prior
from .transport.clusters import cluster_by_similarity, count_clusters
from .transport.fit import assemble, fit_first_block, fit_other_blocks
from .transport.moments import MAX_CELLS, measure, spread
from .transport.tuning import Null, probes
from .tune import fit_clusters

PAPER_CUTOFF = 0.1
"""The paper's method calls the weights beyond this share of their interval's strongest of the same sign."""


@dataclass(frozen=True)
class Result:
    network: Network
    clusters: Clusters
    intercept: np.ndarray
    solution: Solution
    tuning: pd.DataFrame
    settings: dict
    """The values that tuning settled."""


def fit_transport(
    course: TimeCourse,
    *,
    prior: Prior | None,
    n_clusters: int | None,
    alpha: float | None,
    beta: float | None,
    seed: int,
    readers: Map,
    pool: Map,
) -> Result:
    """`readers` work where the cells are; `pool` may be elsewhere."""
    n_clusters, n_genes = count_clusters(n_clusters), len(course.genes)
    cells = [spread(group, MAX_CELLS) for group in course.cells]
    blocks, n_blocks, values = measure(course, cells, probes(course.regulators), readers)
    first = next(blocks)
    null = Null.shuffle(values, first, np.random.default_rng(seed))
    clusters = cluster_by_similarity(course, first, n_clusters)
    parts, settings, tuning = fit_first_block(first, null, prior, alpha, beta, n_genes, pool)
    parts += fit_other_blocks(prior, settings, blocks, n_blocks - 1, pool)
    network = assemble(parts, n_genes, settings.threshold)
    solution = _join([solution for _, solution in parts])
    drift = [network.matrix(t) @ mean for t, mean in enumerate(course.means[:-1])]
    intercept = np.diff(course.means, axis=0) - drift
    return Result(network, clusters, intercept, solution, tuning, asdict(settings) | {"n_clusters": n_clusters})


def fit_paper(
    clusters: Clusters,
    regulates: np.ndarray,
    *,
    prior: Prior | None,
    alpha: float | None,
    beta: float | None,
    solver: str,
    criterion: str,
    pool: Map,
) -> Result:
    """Eq. 6 on clusters paired by rank."""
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
    listed = solution.coefficients.any(axis=1)
    listed[own] = False
    target, column = np.nonzero(listed)
    weight = solution.networks[:, target, column]
    score, present = np.abs(weight), weight != 0
    network = Network(regulators[column], target, weight, score, score.mean(axis=0), present, present, diagonal)
    called = by_cutoff(network, PAPER_CUTOFF)
    settings = {"alpha": solution.alpha, "beta": solution.beta, "n_clusters": Y.shape[2]}
    network = replace(network, supported=called, called=called)
    return Result(network, clusters, np.zeros_like(diagonal), solution, tuning, settings)


def _correlations(values: np.ndarray, regulators: np.ndarray) -> np.ndarray:
    centred = values - values.mean(axis=1, keepdims=True)
    centred /= np.linalg.norm(centred, axis=1, keepdims=True) + 1e-12
    return centred @ centred[regulators].T


def _join(solutions: list[Solution]) -> Solution:
    trace = reduce(_add_traces, (part.trace for part in solutions))
    return replace(solutions[0], trace=trace, converged=all(part.converged for part in solutions))
