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
from .calls import above_null, assemble
from .clusters import N_CLUSTERS, cluster_by_similarity
from .moments.accumulate import accumulate
from .null import Null, probes
from .pipeline import Pipeline
from .scores import Pairs
from .settings import DEFAULTS, Settings
from .tuning import NullTuner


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
    settings: Settings = DEFAULTS,
) -> Result:
    """`readers` work where the cells are; `pool` may be elsewhere."""
    n_clusters, n_genes = n_clusters or N_CLUSTERS, len(course.genes)
    cells = [spread(group, settings.max_cells) for group in course.cells]
    moments, values = accumulate(course, cells, probes(course.regulators, settings), readers)
    first = next(moments)
    shuffle = partial(Null.shuffle, values, first, settings, np.random.default_rng(seed))
    null, clusters = readers(call, [shuffle, partial(cluster_by_similarity, course, first, n_clusters)])

    pipeline = Pipeline(settings, prior, max(settings.min_scored, settings.max_scored // n_genes))
    tuner = NullTuner(null, alpha, beta, settings, pool)
    blocks = [pipeline.run(first, tuner, pool)]
    del first
    penalties = blocks[0].penalties
    blocks += progress(pool(partial(pipeline.run, penalties=penalties), moments), "Fitting blocks of targets")

    threshold = null.threshold(penalties, tuner.damping)
    rule = partial(above_null, threshold, penalties.tuned_alpha, settings)
    network = assemble(Pairs.join([block.pairs for block in blocks]), n_genes, rule, settings)
    network.diagonal[:, ~course.variances.any(axis=0)] = 0  # these say nothing of their own persistence
    solution = Solution.join([block.solution for block in blocks])
    solution.warn_if_unfinished("exact")
    drift = [network.matrix(t) @ mean for t, mean in enumerate(course.means[:-1])]
    intercept = np.diff(course.means, axis=0) - drift
    params = asdict(penalties) | {"threshold": threshold, "n_scored": pipeline.n_scored, "n_clusters": n_clusters}
    return Result(network, clusters, intercept, solution, tuner.table, params)
