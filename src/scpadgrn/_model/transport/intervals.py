"""Link each interval. A link costs genes³, so with many genes neighbouring intervals share one."""

from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Self

import numpy as np

from ..._log import progress
from ..._parallel import Map
from .link import affinity, link
from .system import System, average

MANY_GENES = 200
"""Above this, a group of up to four intervals shares the final link."""
SLOPE = 0.45
"""To first order, Cov(y, x) moves by this share of a change in Cov(x) or in Cov(y)."""


@dataclass(frozen=True)
class Groups:
    """Runs of neighbouring intervals."""

    members: list[slice]
    shares: np.ndarray
    clouds: list[tuple[np.ndarray, np.ndarray]]
    """The mean covariances at their starts and at their ends."""

    @classmethod
    def of(cls, system: System, count: int) -> Self:
        """At least two, where there are two intervals."""
        shares, starts, ends = system.shares, system.covariances[:-1], system.covariances[1:]
        bounds = np.linspace(0, len(shares), 1 + min(len(shares), max(2, count))).astype(int)
        members = [slice(*pair) for pair in pairwise(bounds)]
        clouds = [(average(starts[m], shares[m]), average(ends[m], shares[m])) for m in members]
        return cls(members, np.add.reduceat(shares, bounds[:-1]), clouds)


def link_intervals(system: System, network: np.ndarray, pool: Map) -> np.ndarray:
    """Intervals × genes × genes: the covariance of each time point with the one before, as the network links them."""
    n_intervals, covariances = len(system.shares), system.covariances
    groups = Groups.of(system, n_intervals if len(network) <= MANY_GENES else -(-n_intervals // 4))
    links = progress(pool(partial(link, affinity(network)), groups.clouds), "Linking", len(groups.clouds))
    cross = covariances[:-1] + covariances[1:]
    cross *= SLOPE
    for members, (early, late), (linked, _) in zip(groups.members, groups.clouds, links, strict=True):
        cross[members] += linked - SLOPE * (early + late)
    return cross
