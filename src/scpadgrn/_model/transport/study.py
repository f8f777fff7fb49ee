"""What the fit and its resamples both start from: the corrected cells, and the tests of all pairs."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..._parallel import Map
from ..course import TimeCourse
from ..prior import Prior
from .blocks import Block, linked_blocks
from .coupling.informed import Reading
from .coupling.measured import Measured
from .covariation import covariation
from .directed import Directed
from .discovery import Rates, allowed
from .moments.components import Sample
from .moments.factors import Factors
from .moments.survey import Survey
from .perturbations import Perturbations
from .settings import Settings


@dataclass(frozen=True)
class Tests:
    """What the tests say of a block, as genes × regulators."""

    z: np.ndarray
    """Each pair's most significant score, on the scale of those of covariation."""
    cutoff: float
    """The least that is significant at the default rate."""
    log_ratio: np.ndarray
    """The log likelihood of an edge against none, by the directed tests alone."""
    perturbations: Perturbations | None
    """Among the block's genes."""
    reading: Reading | None
    """Of velocities, clones and given couplings."""


@dataclass(frozen=True)
class Study:
    survey: Survey
    allowed: np.ndarray
    """Genes × regulators: the pairs that may be edges."""
    z: np.ndarray
    """Their scores of covariation."""
    rates: Rates
    directed: dict[str, Directed]
    """By the name of their source."""
    perturbations: Perturbations | None
    measured: Measured
    settings: Settings

    @classmethod
    def of(cls, course: TimeCourse, sample: Sample, prior: Prior | None, settings: Settings, pool: Map) -> Self:
        n = int(course.regulators.sum())
        survey = Survey.of(course, Factors.of(sample, n, settings), settings, pool)
        z = covariation(survey, settings, pool)
        z *= (mask := allowed(z.shape, prior))
        directed = {}
        if (perturbations := Perturbations.of(course)) is not None:
            directed["screen"] = Directed.of(perturbations.scores(n) * mask, settings)
        measured = Measured.of(course, survey, z, settings, pool)
        if measured.test is not None:
            directed["velocity"] = Directed.of(measured.test, settings)
        return cls(survey, mask, z, Rates.undirected(z, mask), directed, perturbations, measured, settings)

    def blocks(self, min_genes: int) -> list[Block]:
        """The genes to link."""
        size, least = np.abs(self.z), self.rates.cutoff(self.settings.linked_rate)
        for family in self.directed.values():
            np.maximum(size, np.abs(family.z) * (least / family.rates.cutoff(self.settings.linked_rate)), out=size)
        n_times = 1 + self.survey.summaries[-1].batch.time
        return linked_blocks(size, least, min_genes, int(np.sqrt(self.settings.block_values / n_times)))

    def tests(self, genes: np.ndarray, change: np.ndarray | float = 0, rng: np.random.Generator | None = None) -> Tests:
        """For a resample, `change` is that of the scores of covariation, and `rng` draws the others' sampling error."""
        regulators = genes[genes < self.z.shape[1]]
        block, cutoff = np.ix_(genes, regulators), self.rates.cutoff(self.settings.rate)
        z = self.z[block] + change * self.allowed[block]
        log_ratio, reading = np.zeros(z.shape, np.float32), self.measured.among(genes, z, self.settings, rng)
        for family in self.directed.values():
            own = family.z[block]
            if rng is not None:
                own += rng.standard_normal(own.shape, np.float32) * (own != 0)
            log_ratio += family.log_ratio(own, regulators)
            own *= cutoff / family.cutoff
            z = np.where(np.abs(own) > np.maximum(np.abs(z), cutoff), own, z)
        shifts = self.perturbations and self.perturbations.among(genes, self.directed["screen"], rng)
        return Tests(z, cutoff, np.minimum(log_ratio, np.log(self.settings.max_ratio)), shifts, reading)

    def qvalues(self, target: np.ndarray, source: np.ndarray) -> np.ndarray:
        """The least over the families of tests. Each holds its own false discovery rate, so together they do too."""
        others = (family.rates.at(family.z[target, source]) for family in self.directed.values())
        return np.minimum.reduce([self.rates.at(self.z[target, source]), *others])

    def shifted(self, target: np.ndarray, source: np.ndarray) -> np.ndarray:
        """Whether perturbing each source shifts its target significantly."""
        screen = self.directed.get("screen")
        return np.zeros(len(target), bool) if screen is None else np.abs(screen.z[target, source]) >= screen.cutoff
