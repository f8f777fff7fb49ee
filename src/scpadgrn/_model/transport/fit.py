"""The steps of the default method, in order."""

from dataclasses import dataclass, replace
from functools import partial, reduce

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter1d

from ..._log import logger, progress
from ..._parallel import Map
from ..._solver.exact import _add_traces
from ..._solver.problem import Solution
from ..network import Network, pair_codes
from ..prior import Prior
from ..tune import _surface as surface
from .moments import Moments, spread
from .orient import Links, Rounds, link_intervals
from .system import System, standardise
from .targets import HINT, Design, Pairs, Targets
from .tuning import Null, tune_alpha, tune_beta

TUNED_TARGETS = 100
BLOCK_VALUES = 2**20


@dataclass(frozen=True)
class Settings:
    """What tuning settles, and a refit on other cells reuses."""

    tuned_alpha: float
    alpha: float
    beta: float
    threshold: float


def tune_and_fit(
    moments: Moments, null: Null, prior: Prior | None, alpha: float | None, beta: float | None, pool: Map
) -> tuple[Network, Solution, Settings, pd.DataFrame]:
    """The network, the solver's report, the settings and the table of β. The moments are used up."""
    system = standardise(moments, prior)
    rounds = Rounds(system, pool)
    tuned_alpha = tune_alpha(null.noise, rounds)
    alpha = tuned_alpha if alpha is None else alpha
    links = link_intervals(system, rounds.orient(alpha), pool)
    del rounds
    design, tuning = Design(system, tuned_alpha), surface([], [], "bic")
    if beta is None:
        sample = Targets.select(system, links, spread(np.arange(len(system.scale)), TUNED_TARGETS))
        tuning = tune_beta(design.problems(sample, alpha)[1], alpha, tuned_alpha, system.n_cells, pool)
        beta = float(tuning.loc[tuning["chosen"], "beta"].iloc[0])
    settings = Settings(tuned_alpha, alpha, beta, null.threshold(tuned_alpha, alpha, beta))
    logger.info("Fitting with alpha=%.3g and beta=%.3g.", alpha, beta)
    return *_fit_targets(system, links, design, settings, pool), settings, tuning


def refit(moments: Moments, prior: Prior | None, settings: Settings, pool: Map) -> Network:
    """Link and fit afresh, with no tuning."""
    system = standardise(moments, prior)
    links = link_intervals(system, Rounds(system, pool).orient(settings.alpha), pool)
    return _fit_targets(system, links, Design(system, settings.tuned_alpha), settings, pool)[0]


def _fit_targets(
    system: System, links: Links, design: Design, settings: Settings, pool: Map
) -> tuple[Network, Solution]:
    genes = np.arange(len(system.scale))
    blocks = np.array_split(genes, min(len(genes), -(-links.cross.size // BLOCK_VALUES)))
    targets = (Targets.select(system, links, block) for block in blocks)
    fitted = pool(partial(design.fit, settings.alpha, settings.beta), targets)
    parts, solutions = zip(*progress(fitted, "Solving", len(blocks)), strict=True)
    pairs = Pairs(
        *(np.concatenate(field, axis=-1) for field in zip(*(vars(part).values() for part in parts), strict=True))
    )
    return _as_network(pairs, system.scale, links.persistence, settings.threshold), _join(solutions)


def _as_network(pairs: Pairs, scale: np.ndarray, persistence: np.ndarray, threshold: float) -> Network:
    """In the data's units, as effects on the change in expression."""
    own = pairs.source == pairs.target
    diagonal = persistence - 1
    diagonal[:, pairs.target[own]] += pairs.effect[:, own]
    pairs = Pairs(*(field[..., ~own] for field in vars(pairs).values()))

    # When two genes covary is better known than which of them leads, so each pair shares its reverse's evidence.
    codes, reverse = pair_codes(pairs.source, pairs.target), pair_codes(pairs.target, pairs.source)
    found = np.minimum(np.searchsorted(codes, reverse), len(codes) - 1)
    partner = np.where(codes[found] == reverse, found, np.arange(len(codes)))
    evidence = gaussian_filter1d(pairs.evidence + pairs.evidence[:, partner], 1, axis=0)
    supported = pairs.strength > threshold
    return Network(
        source=pairs.source,
        target=pairs.target,
        weight=pairs.effect * (scale[pairs.target] / scale[pairs.source]),
        score=np.float32(pairs.strength + HINT * np.abs(evidence)),
        pooled_score=np.float32(pairs.pooled + PMIX * pairs.strength.mean(axis=0)),
        supported=supported,
        called=supported,
        diagonal=diagonal,
    )


PMIX = 1.0


def _join(solutions: tuple[Solution, ...]) -> Solution:
    trace = reduce(_add_traces, (part.trace for part in solutions))
    return replace(solutions[0], trace=trace, converged=all(part.converged for part in solutions))
