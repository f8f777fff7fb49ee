"""What the fit and its resamples both start from: the corrected cells, and the tests of all pairs."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..._parallel import Map
from ..course import TimeCourse
from ..prior import Prior
from .covariation import covariation
from .discovery import Rates, allowed, count_tests, cutoff, linked_blocks
from .moments.components import Sample
from .moments.factors import Factors
from .moments.survey import Survey
from .settings import Settings


@dataclass(frozen=True)
class Study:
    survey: Survey
    allowed: np.ndarray
    """Genes × regulators: the pairs that may be edges."""
    z: np.ndarray
    """Their scores of covariation."""
    rates: Rates
    cutoff: float
    """The least score that is significant at the default rate."""
    blocks: list[np.ndarray]
    """The genes to link, regulators first."""

    @classmethod
    def of(cls, course: TimeCourse, sample: Sample, prior: Prior | None, settings: Settings, pool: Map) -> Self:
        factors = Factors.of(sample, int(course.regulators.sum()), settings)
        survey = Survey.of(course, factors, settings, pool)
        z = covariation(survey, settings, pool)
        z *= (mask := allowed(z.shape, prior))
        n_tests = count_tests(mask)
        rates = Rates.of(z, n_tests)
        blocks = linked_blocks(z, cutoff(rates, settings.linked_rate, n_tests), settings)
        return cls(survey, mask, z, rates, cutoff(rates, settings.rate, n_tests), blocks)

    def scores(self, genes: np.ndarray) -> np.ndarray:
        """A block's part of `z`."""
        return self.z[np.ix_(genes, genes[genes < self.z.shape[1]])]
