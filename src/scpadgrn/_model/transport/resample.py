"""Refit the default method on resampled cells, which are read once, into the moments of a few folds."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from ..._log import progress
from ..._parallel import Map
from ..course import TimeCourse
from ..network import Network
from ..prior import Prior
from .assemble import assemble
from .blocks import Block
from .moments import Moments, average
from .moments.accumulate import accumulate
from .moments.components import Sample
from .pipeline import Pairs, Pipeline, Task
from .settings import DEFAULTS, Settings
from .study import Study

MAX_FOLDS, MIN_FOLDS = 10, 4
USUAL_FOLDS = 60
"""Over all times. With many times, each needs fewer."""
MIN_LINKED = 100
"""A resample gives calls alone, so it links fewer genes that have none than the fit does."""


def refit_transport(
    course: TimeCourse,
    samples: np.ndarray | None,
    seeds: list[np.random.SeedSequence],
    params: dict,
    prior: Prior | None,
    fitted: Network,
    readers: Map,
    pool: Map,
    settings: Settings = DEFAULTS,
) -> Iterator[Network]:
    """With the `params` of the `fitted` network. The first seed makes the folds, and each other one a resample."""
    study = Study.of(course, Sample.of(course, settings, readers), prior, settings, readers)
    linked, pipeline = study.blocks(MIN_LINKED), Pipeline(settings, prior, params["alpha"], params["beta"])
    n_folds = int(np.clip(USUAL_FOLDS // len(course.cells) // 2 * 2, MIN_FOLDS, MAX_FOLDS))
    folds, of_samples = _folds(course, samples, n_folds, np.random.default_rng(seeds[0]))
    moments = accumulate(course, study.survey, [block.genes for block in linked], folds, settings, readers)
    tasks = (
        task for block in zip(linked, moments, strict=True) for task in _tasks(study, *block, of_samples, seeds[1:])
    )
    count, qvalues = len(seeds) - 1, partial(_by_rank, np.asarray(fitted.qvalue))
    fits = list(progress(pool(pipeline.run, tasks), "Resampling", count * len(linked)))
    return (assemble(fits[i::count], len(course.genes), qvalues, settings) for i in range(count))


def _folds(
    course: TimeCourse, samples: np.ndarray | None, limit: int, rng: np.random.Generator
) -> tuple[np.ndarray, list[bool]]:
    """Each cell's fold, and for each time whether its folds are whole samples."""
    folds, of_samples, first = np.zeros(course.n_obs, int), [], 0
    for cells in course.cells:
        unit = np.zeros(len(cells), int) if samples is None else np.unique(samples[cells], return_inverse=True)[1]
        of_samples.append(bool(unit.any()))
        unit = unit if unit.any() else np.arange(len(cells))
        folds[cells] = first + rng.permutation(unit.max() + 1)[unit] % limit
        first = folds[cells].max() + 1
    return folds, of_samples


def _tasks(
    study: Study, block: Block, moments: Moments, of_samples: list[bool], seeds: list[np.random.SeedSequence]
) -> Iterator[Task]:
    """Half of each time's folds, or all its samples but one, with replacement. Either varies as a new study would."""
    whole, error = _correlations(moments), np.sqrt(1 / moments.counts.sum() + study.settings.model_error**2)
    for rng in map(np.random.default_rng, seeds):
        draws = np.zeros(len(moments.time))
        for t, replace in enumerate(of_samples):
            folds = np.flatnonzero((moments.time == t) & (moments.counts > 0))
            np.add.at(draws, rng.choice(folds, max(1, len(folds) - 1 if replace else len(folds) // 2), replace), 1)
        drawn = moments.by_time(draws)
        yield block, drawn, study.tests(block.genes, (_correlations(drawn) - whole) / error, rng)


def _correlations(moments: Moments) -> np.ndarray:
    """Within time points, as genes × regulators."""
    spread, n = np.sqrt(moments.variances + 1e-30), moments.n_regulators
    return average(moments.covariances[:, :, :n], moments.counts) / np.outer(spread, spread[:n])


def _by_rank(fitted: np.ndarray, pairs: Pairs) -> np.ndarray:
    """The fit's q-values, in the order of a resample's scores.

    Those hold the noise of the cells and that of the draw, and would call more pairs than the fit at the same rate.
    """
    known, rank = np.append(np.sort(fitted[fitted < 1]), 1), np.argsort(np.argsort(-np.abs(pairs.z), kind="stable"))
    return known[np.minimum(rank, len(known) - 1)]
