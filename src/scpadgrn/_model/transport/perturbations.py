"""A screen as evidence: each perturbation's lasting shifts, as tests and as observations for the regression."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..course import TimeCourse
from ..shifts import measure_shifts
from .directed import Directed
from .moments import Moments
from .settings import PERSISTENCE, Settings


@dataclass(frozen=True)
class Perturbations:
    """Those of regulators. A gene that was both lost and gained stands twice."""

    regulator: np.ndarray
    """Each one's position in the course."""
    sign: np.ndarray
    shift: np.ndarray
    """Perturbations × genes, in the units of the data."""
    error: np.ndarray
    """Its standard error. Infinite where the cells say nothing."""

    @classmethod
    def of(cls, course: TimeCourse) -> Self | None:
        """Each time counts by its precision, and by how much all perturbations have moved by then."""
        screen = course.design.screen
        if screen is None or not (used := (screen.genes >= 0) & course.regulators[screen.genes]).any():
            return None
        shifts = measure_shifts(course, course.cells)
        shift, precision = shifts.shift[:, used], 1 / shifts.variance[:, used]
        excess = (shift**2 * precision - (precision > 0)).sum(axis=(1, 2)) / (precision.sum(axis=(1, 2)) + 1e-30)
        progress = np.sqrt(np.maximum(excess / excess.max(), 0.01)) if excess.max() > 0 else np.ones(len(excess))
        total = np.einsum("t,tpg->pg", progress**2, precision)
        pooled = np.einsum("t,tpg->pg", progress, shift * precision) / np.where(total, total, np.inf)
        error = np.divide(1, np.sqrt(total), out=np.full_like(total, np.inf), where=total > 0)
        return cls(screen.genes[used], screen.signs[used], pooled, error)

    def scores(self, n_regulators: int) -> np.ndarray:
        """Genes × regulators, for `Directed`."""
        z = np.zeros((n_regulators, self.shift.shape[1]), np.float32)
        np.add.at(z, self.regulator, self.sign[:, None] * self.shift / self.error)
        return z.T / np.sqrt(np.maximum(1, np.bincount(self.regulator, minlength=n_regulators), dtype=np.float32))

    def among(self, genes: np.ndarray, tests: Directed, rng: np.random.Generator | None) -> Self:
        """For a block, without the perturbations that show no effect. `rng` draws a resample's sampling error."""
        row, own = np.nonzero((self.regulator[:, None] == genes) & (tests.signal[self.regulator, None] > 0))
        shift, error = self.shift[np.ix_(row, genes)], self.error[np.ix_(row, genes)]
        if rng is not None:
            shift += rng.standard_normal(shift.shape) * np.where(np.isfinite(error), error, 0)
        widening = np.sqrt(1 + tests.cutoff**2 / tests.signal[genes[own], None])
        return type(self)(own, self.sign[row], shift, error * widening)

    def observations(self, moments: Moments, settings: Settings) -> tuple[np.ndarray, np.ndarray]:
        """Perturbations × genes, as causes and as effects, in standard units and times the root of their weight.

        A lasting shift is both. The perturbed gene's own is set, because its transcript need not show what its protein
        does, and as an effect it is what persists of the cause, so that no other regulator has to explain it.
        """
        cause, own = self.shift / moments.unit, (np.arange(len(self.sign)), self.regulator)
        cause[own] = settings.perturbation_size * self.sign
        effect = cause.copy()
        effect[own] *= PERSISTENCE
        cells = np.median((moments.unit / self.error) ** 2, axis=1, keepdims=True)
        root = np.sqrt(settings.perturbation_weight * cells / moments.counts.sum())
        return root * cause, root * effect
