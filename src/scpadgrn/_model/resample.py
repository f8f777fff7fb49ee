"""Refit a network on resampled cells."""

from collections.abc import Iterator
from dataclasses import fields, replace
from functools import partial

import numpy as np
from scipy import sparse

from .._parallel import Map
from .cluster import Clusters, cut_along_pseudotime
from .course import TimeCourse
from .network import Network
from .paper import fit_paper
from .prior import Prior
from .sampling import spread
from .transport.blocks import Part, Settings, fit_block
from .transport.moments import MAX_CELLS, measure
from .transport.scores import assemble

MAX_UNGUIDED = 120
"""With more genes than this, orienting each resample from scratch is too slow, and the fitted network guides it."""

Draw = list[np.ndarray]
"""For each time, positions in obs, in the course's order."""


def draw_cells(course: TimeCourse, samples: np.ndarray | None, rng: np.random.Generator) -> Draw:
    """Half of each time's cells, which varies as much as a bootstrap sample does, and costs less.

    With `samples`, each cell's replicate over all of obs, whole replicates are drawn: with replacement, one fewer
    than the time has, which makes the variance right for few. A time with one replicate has its cells halved.
    """
    draw = []
    for cells in course.cells:
        replicate = np.zeros(len(cells), int) if samples is None else np.unique(samples[cells], return_inverse=True)[1]
        if (count := replicate.max() + 1) > 1:
            drawn = np.repeat(cells, np.bincount(rng.integers(count, size=count - 1), minlength=count)[replicate])
        else:
            drawn = cells[np.sort(rng.permutation(len(cells))[: max(2, len(cells) // 2)])]
        draw.append(drawn)
    return draw


def refit_transport(
    course: TimeCourse,
    draws: list[Draw],
    params: dict,
    prior: Prior | None,
    fitted: Network,
    readers: Map,
    pool: Map,
) -> Iterator[Network]:
    """With the `params` of the `fitted` network. Each calls as many pairs as it does, so that their DGIE compares."""
    n_genes, settings = len(course.genes), Settings(**{field.name: params[field.name] for field in fields(Settings)})
    capped = ([spread(cells, MAX_CELLS // 2) for cells in draw] for draw in draws)
    blocks = (block for draw in capped for block in measure(course, draw, np.empty(0, int), readers)[0])
    settings, n_calls = replace(settings, n_scored=0), int(np.sum(fitted.supported.any(axis=0)))
    guide = _mean_matrix(fitted) if n_genes > MAX_UNGUIDED else None
    parts: list[Part] = []
    for more in pool(partial(fit_block, prior, settings, guide), blocks):
        parts += more
        if sum(part.n_targets for part in parts) == n_genes:
            yield assemble(parts, n_genes, settings, n_calls)
            parts = []


def _mean_matrix(network: Network) -> sparse.csr_array:
    matrix = sparse.csr_array((network.weight.mean(axis=0), (network.target, network.source)), (network.n_genes,) * 2)
    matrix.eliminate_zeros()
    return matrix


def refit_paper(
    course: TimeCourse, draws: list[Draw], params: dict, prior: Prior | None, pool: Map
) -> Iterator[Network]:
    """With the `params` of a fit. Fewer cells may mean fewer clusters, and the penalties shrink with them."""
    counts = (min(params["n_clusters"], *map(len, draw)) for draw in draws)
    clusters = (cut_along_pseudotime(replace(course, cells=draw), n) for draw, n in zip(draws, counts, strict=True))
    return pool(partial(_solve_paper, course.regulators, params, prior), clusters)


def _solve_paper(regulates: np.ndarray, params: dict, prior: Prior | None, clusters: Clusters) -> Network:
    share = len(clusters.sizes[0]) / params["n_clusters"]
    alpha, beta = share * params["alpha"], share * params["beta"]
    return fit_paper(clusters, regulates, prior=prior, alpha=alpha, beta=beta, solver=params["solver"]).network
