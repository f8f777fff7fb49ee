"""What velocities, clones and given couplings have measured of Cov(y, x), each with its weight against the link."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special

from ...._log import logger
from ...._parallel import Map
from ...course import TimeCourse
from ..moments.survey import Survey
from ..settings import Settings
from .clones import clone_scores
from .given import plan_scores
from .informed import Reading
from .velocity import velocity_scores
from .weigh import Source


@dataclass(frozen=True)
class Measured:
    """The user's sources, by name."""

    sources: dict[str, Source]
    weights: dict[str, float]
    """From 0 to 1, and under 1 in all."""
    test: np.ndarray | None
    """Genes × regulators: the velocities' scores, if they may call edges. Clones share too much else for that."""
    plan_scores: np.ndarray | None

    @classmethod
    def of(cls, course: TimeCourse, survey: Survey, z: np.ndarray, settings: Settings, pool: Map) -> Self:
        """`z` are the scores of covariation."""
        given, sources, test = course.design.dynamics, {}, None
        if given.velocity is not None:
            scores, independent = velocity_scores(course, survey, given.velocity, settings, pool)
            source = sources["velocity"] = Source.of_cells(scores, z)
            if independent and not source.direction_only:
                test = source.scores * source.known[:, None]
        if given.clones is not None:
            sources["clone"] = Source.of(clone_scores(course, survey, given.clones, settings, pool), z)
        found = given.plan_scores if given.plans is None else plan_scores(course, survey, given.plans, settings, pool)
        if found is not None:
            sources["coupling"] = Source.of_direction(found, z)
        total = settings.half_weight + sum(source.slope**2 for source in sources.values())
        return cls(sources, {name: float(source.slope**2 / total) for name, source in sources.items()}, test, found)

    @property
    def params(self) -> dict:
        """What a fit stores: the weights, and what stands in for the given couplings."""
        weights = {f"{name}_weight": weight for name, weight in self.weights.items()}
        return weights if self.plan_scores is None else weights | {"coupling_scores": self.plan_scores}

    def report(self) -> None:
        for name, weight in self.weights.items():
            if weight:
                logger.info("The %s source has a weight of %.2f.", name, weight)
            else:
                logger.warning("The %s source gets no weight: it shows no more than chance and the link do.", name)

    def among(
        self, genes: np.ndarray, z: np.ndarray, settings: Settings, rng: np.random.Generator | None
    ) -> Reading | None:
        """For a block, whose scores of covariation are `z`. `rng` draws a resample's sampling error."""
        used = [(self.sources[name], weight) for name, weight in self.weights.items() if weight]
        if not used:
            return None
        scores = np.sum([weight / source.slope * source.among(genes, rng) for source, weight in used], axis=0)
        # Among many regulators most pairs add only noise, which would fill the network with small weights.
        noise = float(np.linalg.norm([1, *(weight / source.slope for source, weight in used)]))
        least = float(-special.ndtri(min(1, settings.chance_regulators / z.shape[1]) / 2))
        scores *= special.expit(4 * (np.maximum(np.abs(z + scores) / noise, np.abs(z)) - least)) if least else 1
        held = sum(weight * source.known[genes] for source, weight in used)
        return Reading(scores, np.minimum(1, held / settings.orienting_weight))
