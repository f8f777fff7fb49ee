"""How the cells of a circuit change over time. Arrays only, with genes in rows.

Levels are relative to a gene's usual one. A gene is transcribed at 1 + tanh(W (a − 1)), where a is the regulators'
activity, and its transcripts follow dx = rate (transcription − x) dt + NOISE x dB. Two stages are optional:

- unspliced transcripts u come between transcription and x, and take over its noise;
- proteins follow dp = protein_rate (x − p) dt, and act in place of x.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from ._circuit import Circuit

MAX_STEP = 0.25
NOISE = 0.35
SPLICING = 3.0  # its rate, where transcripts decay at about 1
SETTLING = 15.0  # time given to cells to reach the steady state
BEFORE = -1  # the interval in which they do so
TYPICAL_CELLS = 1000  # whose mean transcription the unwired twin takes

State = dict[str, np.ndarray]  # genes x cells for "rna" and, if they are simulated, "protein" and "unspliced"


class Edits(NamedTuple):
    """Factors on each gene's transcription and on the activity of its product: genes x cells."""

    transcription: np.ndarray | float = 1.0
    activity: np.ndarray | float = 1.0


UNEDITED = Edits()


@dataclass(frozen=True)
class Kinetics:
    circuit: Circuit
    proteins: bool = False
    unspliced: bool = False
    steady: bool = False
    imposed: dict[tuple[int, int], np.ndarray] | None = None  # by interval and step: transcription in all cells

    def first_cells(self, n_cells: int, rng: np.random.Generator) -> State:
        rna = self.circuit.start * jitter((len(self.circuit.start), n_cells), NOISE, rng)
        stages = {"rna": True, "protein": self.proteins, "unspliced": self.unspliced}
        state = {stage: rna.copy() for stage, simulated in stages.items() if simulated}
        if self.steady:
            self.advance(state, BEFORE, rng)
        _silence(state, self.circuit.silenced[0])
        return state

    def advance(self, state: State, interval: int, rng: np.random.Generator, edits: Edits = UNEDITED) -> None:
        """Carry cells through an interval, in place, by exponential Euler steps."""
        duration = SETTLING if interval == BEFORE else self.circuit.durations[interval]
        n_steps = int(np.ceil(duration / MAX_STEP))
        for step in range(n_steps):
            transcription = self._transcription(state, edits, interval, step) * edits.transcription
            self._step(state, transcription, edits, float(duration / n_steps), rng)
            if interval != BEFORE:
                _silence(state, self.circuit.silenced[interval])
        _silence(state, self.circuit.silenced[interval + 1])

    def unwired(self, rng: np.random.Generator) -> Self:
        """A twin in which every cell transcribes as the average cell does here, whatever its own regulators."""
        twin = replace(self, imposed={})
        state = twin.first_cells(TYPICAL_CELLS, rng)
        for interval in range(len(self.circuit.durations)):
            twin.advance(state, interval, rng)
        return twin

    def _transcription(self, state: State, edits: Edits, interval: int, step: int) -> np.ndarray:
        """The first cells through an unwired twin are wired, and leave their mean for all that follow."""
        if self.imposed is not None and (interval, step) in self.imposed:
            return self.imposed[interval, step]
        activity = state["protein"] if self.proteins else state["rna"] * edits.activity
        transcription = 1 + np.tanh(self.circuit.networks[max(interval, 0)] @ (activity - 1))
        if self.imposed is not None:
            self.imposed[interval, step] = transcription.mean(axis=1, keepdims=True)
        return transcription

    def _step(self, state: State, transcription: np.ndarray, edits: Edits, dt: float, rng: np.random.Generator) -> None:
        def relax(stage: str, goal: np.ndarray, rate: np.ndarray | float) -> None:
            state[stage] += -np.expm1(-dt * rate) * (goal - state[stage])

        if self.unspliced:
            relax("rna", state["unspliced"], self.circuit.rate)
            relax("unspliced", transcription, SPLICING)
            state["unspliced"] *= jitter(state["rna"].shape, SPLICING * NOISE * dt**0.5, rng)
        else:
            relax("rna", transcription, self.circuit.rate)
            state["rna"] *= jitter(state["rna"].shape, NOISE * dt**0.5, rng)
        if self.proteins:
            relax("protein", state["rna"] * edits.activity, self.circuit.protein_rate)


def jitter(shape: tuple[int, ...], sd: float, rng: np.random.Generator) -> np.ndarray:
    """Factors of mean 1. Uniform ones keep expression positive, and are quicker to draw than Gaussian ones."""
    half_width = sd * 3**0.5
    return rng.random(shape, dtype=np.float32) * (2 * half_width) + (1 - half_width)


def _silence(state: State, genes: np.ndarray) -> None:
    for levels in state.values():
        levels[genes] = 0
