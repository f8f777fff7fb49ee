"""Refit the default method on resampled cells."""

from collections.abc import Iterator
from dataclasses import fields
from functools import partial

import numpy as np
from scipy import sparse

from ..._parallel import Map
from ..course import TimeCourse
from ..network import Network
from ..prior import Prior
from ..sampling import Draw, spread
from .calls import assemble, runner_up
from .moments.accumulate import accumulate
from .penalties import Penalties
from .pipeline import Block, Pipeline
from .scores import Pairs
from .settings import DEFAULTS, Settings


def refit_transport(
    course: TimeCourse,
    draws: list[Draw],
    params: dict,
    prior: Prior | None,
    fitted: Network,
    readers: Map,
    pool: Map,
    settings: Settings = DEFAULTS,
) -> Iterator[Network]:
    """With the `params` of the `fitted` network. Each calls as many pairs as it does, so that their DGIE compares."""
    n_genes, penalties = len(course.genes), Penalties(*(params[field.name] for field in fields(Penalties)))
    capped = ([spread(cells, settings.max_cells // 2) for cells in draw] for draw in draws)
    moments = (block for draw in capped for block in accumulate(course, draw, np.empty(0, int), readers)[0])
    pipeline = Pipeline(settings, prior, guide=_mean_matrix(fitted) if n_genes > settings.max_unguided else None)
    rule = partial(runner_up, int(np.sum(fitted.supported.any(axis=0))))
    blocks: list[Block] = []
    for block in pool(partial(pipeline.run, penalties=penalties), moments):
        blocks.append(block)
        if sum(done.n_targets for done in blocks) == n_genes:
            yield assemble(Pairs.join([done.pairs for done in blocks]), n_genes, rule, settings)
            blocks = []


def _mean_matrix(network: Network) -> sparse.csr_array:
    matrix = sparse.csr_array((network.weight.mean(axis=0), (network.target, network.source)), (network.n_genes,) * 2)
    matrix.eliminate_zeros()
    return matrix
