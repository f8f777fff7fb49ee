"""The steps of the default method, in order."""

from dataclasses import replace

import numpy as np

from ..._log import logger, progress
from ..._parallel import Map
from ..._solver.problem import Solution
from ..course import TimeCourse
from ..prior import Prior
from ..result import Result
from .assemble import assemble, with_programmes
from .clusters import N_CLUSTERS, cluster_by_similarity
from .moments.accumulate import accumulate
from .moments.components import Sample
from .moments.residuals import units
from .pipeline import Pipeline
from .programmes import Programmes
from .settings import DEFAULTS, Settings
from .study import Study


def fit_transport(
    course: TimeCourse,
    *,
    prior: Prior | None,
    n_clusters: int | None,
    alpha: float | None,
    beta: float | None,
    readers: Map,
    pool: Map,
    settings: Settings = DEFAULTS,
) -> Result:
    """`readers` work where the cells are; `pool` may be elsewhere."""
    sample, n_clusters = Sample.of(course, settings, readers), n_clusters or N_CLUSTERS
    study, programmes = Study.of(course, sample, prior, settings, readers), Programmes.of(sample)
    study.measured.report()
    clusters = cluster_by_similarity(course, programmes.axes / units(course)[:, None], n_clusters)

    linked = study.blocks(settings.min_linked)
    moments = accumulate(
        course, study.survey, [block.genes for block in linked], course.time_of_cell, settings, readers
    )
    tasks = ((block, found, study.tests(block.genes)) for block, found in zip(linked, moments, strict=True))
    first = Pipeline(settings, prior, alpha, beta).run(next(tasks), pool)  # which tunes the penalties for all
    pipeline = Pipeline(settings, prior, first.solution.alpha, first.solution.beta)
    blocks = [first, *progress(pool(pipeline.run, tasks), "Fitting", len(linked) - 1)]
    logger.info("Fitted with alpha=%.3g and beta=%.3g.", pipeline.alpha, pipeline.beta)

    network = assemble(blocks, len(course.genes), lambda pairs: study.qvalues(pairs.target, pairs.source), settings)
    network = with_programmes(network, programmes.scores(study.survey, settings), study.allowed, settings)
    if course.design.screen is not None:
        network = replace(network, perturbation_evidence=study.shifted(network.target, network.source))
    network.diagonal[:, ~course.variances.any(axis=0)] = 0  # these say nothing of their own persistence
    solution = Solution.join([block.solution for block in blocks])
    solution.warn_if_unfinished("exact")
    drift = [network.matrix(t) @ mean for t, mean in enumerate(course.means[:-1])]
    intercept = np.diff(course.means, axis=0) - drift
    params = {"alpha": pipeline.alpha, "beta": pipeline.beta, "fdr": settings.rate, "n_clusters": n_clusters}
    return Result(network, clusters, intercept, solution, blocks[0].tuning, params | study.measured.params)
