"""One setting of a knock-out, with all the evidence on it. Any genes can then be held."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import special

from ...course import TimeCourse
from ...network import Network
from ...sampling import spread
from ...screen import Screen
from ...shifts import Shifts, measure_shifts
from .balance import N_PROBES, Balance
from .covariance import Covariance
from .dynamics import Dynamics
from .measured import Measured
from .predict import Prediction, Predictor
from .shrink import shrink

Level = float | Literal["off", "high"]
COVERAGE = 0.9
Z = special.ndtri((1 + COVERAGE) / 2)
HIGH = 3
"""The level "high" is this many standard deviations above a gene's highest mean."""
MAX_PERTURBATIONS = 100
"""What perturbations share is learnt from this many, those with the most cells."""
THRIFT = 20
"""Every call runs those again, so they may cost this many times less than a ranking."""
BLOCK_VALUES = 2**17  # knock-outs are run in blocks that fit the processor's cache


class Response(NamedTuple):
    """Runs × later times × genes, in the data's units. A held gene's own shift is left at 0."""

    shift: np.ndarray
    below: np.ndarray
    above: np.ndarray
    """How far the interval reaches on each side."""


@dataclass(frozen=True)
class Experiment:
    predictor: Predictor
    levels: np.ndarray
    """The level at which each gene would be held."""
    sign: int
    """−1 for a loss of function, +1 for an over-expression."""
    screen: Screen | None = None
    shifts: Shifts | None = None
    """The screen's, as perturbations × later times × genes."""
    measured: Measured | None = None

    @classmethod
    def of(cls, course: TimeCourse, network: Network, dynamics: Dynamics, genes: np.ndarray, level: Level) -> Self:
        """For holding any of the `genes` at these positions."""
        screen, means, start = course.design.screen, course.means, network.n_intervals - len(dynamics.steps)
        probes = spread(np.flatnonzero(course.regulators), N_PROBES)
        perturbed = np.zeros(0, int) if screen is None else screen.genes[screen.genes >= 0]
        covariance = Covariance.of(course, np.concatenate([genes, probes, perturbed]))
        balance = Balance.of(network, covariance, probes)
        predictor = Predictor(dynamics, covariance, balance.network, balance.trend, means[start:])
        if screen is None:
            return cls._plain(predictor, genes, level)

        shifts = measure_shifts(course, course.cells, depth=False)  # a change in all genes is part of the response
        carriers = np.array([screen.carried[cells].sum(axis=0) for cells in course.cells])
        sizes, controls = np.array([[len(cells), screen.controls[cells].sum()] for cells in course.cells]).T[:, :, None]
        means = np.maximum(means - np.einsum("tp,tpg->tg", carriers / sizes, shifts.shift), covariance.floor)
        later = Shifts(*(part[start + 1 :].swapaxes(0, 1) for part in (shifts.shift, shifts.variance)))
        plain = cls._plain(replace(predictor, means=means[start:]), genes, level)
        return replace(plain, screen=screen, shifts=later)._learn(carriers[start + 1 :].T, controls[start + 1 :].T)

    @classmethod
    def from_clusters(
        cls, clusters: list[np.ndarray], sizes: list[np.ndarray], dynamics: Dynamics, genes: np.ndarray, level: Level
    ) -> Self:
        """By the network alone, for when the cells are gone."""
        means = np.array([values @ size / size.sum() for values, size in zip(clusters, sizes, strict=True)])
        predictor = Predictor(
            dynamics, Covariance.unknown(np.hstack(clusters)), 1, 0, means[-1 - len(dynamics.steps) :]
        )
        return cls._plain(predictor, genes, level)

    @classmethod
    def _plain(cls, predictor: Predictor, genes: np.ndarray, level: Level) -> Self:
        levels = _levels(predictor, level)
        rises = level == "high" or (level != "off" and predictor.dose(levels)[:, genes].sum() > 0)
        return cls(predictor, levels, 1 if rises else -1)

    def perturbations(self, names: pd.Index) -> np.ndarray:
        """Each gene's position in the screen, or −1 unless it was perturbed this way and measured after the start."""
        if self.screen is None or self.shifts is None:
            return np.full(len(names), -1)
        usable = np.flatnonzero((self.screen.signs == self.sign) & np.isfinite(self.shifts.variance).any(axis=(1, 2)))
        return np.append(usable, -1)[self.screen.names[usable].get_indexer(names)]

    def hold(self, held: np.ndarray, perturbations: np.ndarray) -> Response:
        """A run holds its row of genes together, and uses its row of `perturbations`, in which −1 is none."""
        prediction = self.predictor.predict(held, self.levels)
        shift, variance = prediction.shift, prediction.variance
        if self.measured is not None:
            for run, (genes, seen) in enumerate(zip(held, perturbations, strict=True)):
                shift[run], variance[run] = self._with_screen(
                    Prediction(*(part[[run]] for part in prediction)), genes, seen
                )
        runs = np.arange(len(held))[:, None]
        shift[runs, :, held] = variance[runs, :, held] = 0
        shift, margin = np.maximum(shift, self.least), Z * np.sqrt(variance)
        further = prediction.further * (self.measured is None)  # a screen has shown how large effects are
        below = np.minimum(margin + np.maximum(-further, 0), shift - self.least)
        return Response(shift, below, margin + np.maximum(further, 0))

    def in_turn(self, genes: np.ndarray, perturbations: np.ndarray) -> Iterator[tuple[np.ndarray, Response]]:
        """Hold each gene by itself, in blocks: places in `genes`, and their runs. −1 is a gene that is not modelled."""
        size = max(1, BLOCK_VALUES // self.predictor.dynamics.state.size)
        for width, places in enumerate([np.flatnonzero(genes < 0), np.flatnonzero(genes >= 0)]):
            for first in range(0, len(places), size):
                block = places[first : first + size]
                yield block, self.hold(genes[block, None][:, :width], perturbations[block, None])

    @property
    def least(self) -> np.ndarray:
        """Later times × genes: the shift at which a gene is no longer expressed."""
        return np.minimum(self.predictor.covariance.floor - self.predictor.means[1:], 0)

    def _learn(self, carriers: np.ndarray, controls: np.ndarray) -> Self:
        """From perturbations × later times numbers of cells, and the controls' numbers."""
        assert self.screen is not None
        assert self.shifts is not None
        usable = np.unique(self.perturbations(self.screen.names))
        if not len(usable := usable[usable >= 0]):
            return self
        used = usable[np.argsort(-carriers[usable].sum(axis=1), kind="stable")[:MAX_PERTURBATIONS]]
        dynamics = self.predictor.dynamics.affordable(THRIFT * len(used))
        quick = replace(self, predictor=replace(self.predictor, dynamics=dynamics))
        each, shift, variance = zip(*map(quick._perturbation, used), strict=True)
        prediction = Prediction(*map(np.concatenate, zip(*each, strict=True)))
        share = (carriers / np.maximum(carriers + controls, 1))[used, :, None]
        return replace(self, measured=Measured.of(np.array(shift), np.array(variance), share, prediction))

    def _perturbation(self, position: int) -> tuple[Prediction, np.ndarray, np.ndarray]:
        """Its prediction, and its measured shifts with their variances. Its gene's own shift is no response."""
        assert self.screen is not None
        assert self.shifts is not None
        genes, variance = self.screen.genes[[position]], self.shifts.variance[position].astype(float)
        genes = genes[genes >= 0]
        variance[:, genes] = np.inf
        return self.predictor.predict(genes[None], self._full_levels), self.shifts.shift[position], variance

    @property
    def _full_levels(self) -> np.ndarray:
        """The levels that the screen's perturbations stand for."""
        return _levels(self.predictor, "high" if self.sign > 0 else "off")

    def _with_screen(
        self, prediction: Prediction, genes: np.ndarray, seen: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """One run. A level short of the screen's has its share of what was measured."""
        assert self.measured is not None
        dose, full = (self.predictor.dose(levels)[:, genes].sum() for levels in (self.levels, self._full_levels))
        share = np.clip(dose / full, 0, 1) if full else 1
        shift, unsure = self.measured.unseen(prediction)
        shift, variance = shift[0] - (1 - share) * self.measured.shared, np.zeros(shift.shape[1:])
        for position in seen[seen >= 0]:
            alone, values, noise = self._perturbation(position)
            own, left = shrink(values - self.measured.unseen(alone)[0][0], noise)
            shift, variance = shift + share * own, variance + left
        as_measured = len(seen) == 1 and seen[0] >= 0 and share == 1
        return shift, variance + (self.measured.shared_variance if as_measured else unsure[0])


def _levels(predictor: Predictor, level: Level) -> np.ndarray:
    if level == "high":
        return predictor.means.max(axis=0) + HIGH * predictor.covariance.unit
    return predictor.covariance.floor if level == "off" else np.full(predictor.means.shape[1], float(level))
