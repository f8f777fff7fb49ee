"""The steps of the default method, in order."""

from dataclasses import asdict
from functools import partial
from operator import call

import numpy as np

from ..._log import progress
from ..._parallel import Map
from ..._solver.problem import Solution
from ..course import TimeCourse
from ..prior import Prior
from ..result import Result
from ..sampling import spread
from .blocks import fit_block, fit_first_block
from .clusters import N_CLUSTERS, cluster_by_similarity
from .moments import MAX_CELLS, measure
from .scores import assemble
from .tuning import Null, probes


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
    n_clusters, n_genes = n_clusters or N_CLUSTERS, len(course.genes)
    cells = [spread(group, MAX_CELLS) for group in course.cells]
    blocks, values = measure(course, cells, probes(course.regulators), readers)
    first = next(blocks)
    shuffle = partial(Null.shuffle, values, first, np.random.default_rng(seed))
    null, clusters = readers(call, [shuffle, partial(cluster_by_similarity, course, first, n_clusters)])
    parts, settings, tuning = fit_first_block(first, null, prior, alpha, beta, n_genes, pool)
    for more in progress(pool(partial(fit_block, prior, settings, None), blocks), "Fitting blocks of targets"):
        parts += more
    network = assemble(parts, n_genes, settings)
    network.diagonal[:, ~course.variances.any(axis=0)] = 0  # these say nothing of their own persistence
    solution = Solution.join([part.solution for part in parts])
    solution.warn_if_unfinished("exact")
    drift = [network.matrix(t) @ mean for t, mean in enumerate(course.means[:-1])]
    intercept = np.diff(course.means, axis=0) - drift
    return Result(network, clusters, intercept, solution, tuning, asdict(settings) | {"n_clusters": n_clusters})
