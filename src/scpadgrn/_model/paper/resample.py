"""Refit the paper's method on resampled cells."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from ..._parallel import Map
from ..clusters import Clusters
from ..course import TimeCourse
from ..network import Network
from ..prior import Prior
from ..sampling import Draw
from .clusters import cut_along_pseudotime
from .fit import fit_paper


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
