"""A pooled CRISPR screen: the guide of each cell, and what it does there."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from ._kinetics import UNEDITED, Edits

CONTROL_SHARE = 0.3
CONTROL = -1


@dataclass(frozen=True)
class Screen:
    levels: np.ndarray  # of each gene: its activity where it is edited, relative to the usual one
    first_interval: int  # in which the edits act
    guide: np.ndarray  # of each cell: a gene's position, or CONTROL
    edited: np.ndarray  # of each cell

    def take(self, cells: slice | np.ndarray) -> Self:
        return replace(self, guide=self.guide[cells], edited=self.edited[cells])

    def edits(self, interval: int) -> Edits:
        """A gain is made by transcription. A loss breaks the product, and shows only by half in the transcript."""
        if interval < self.first_interval or not self.edited.any():
            return UNEDITED
        level = np.ones((len(self.levels), len(self.guide)), np.float32)
        genes = self.guide[self.edited]
        level[genes, self.edited] = self.levels[genes]
        transcription = np.maximum(level, (1 + level) / 2)
        return Edits(transcription, level / transcription)

    def columns(self, genes: pd.Index) -> dict[str, pd.Categorical | np.ndarray]:
        labels = pd.Categorical.from_codes(self.guide - CONTROL, ["control", *genes])
        return {"perturbation": labels.remove_unused_categories(), "edited": self.edited}


def random_screen(
    levels: pd.Series, genes: pd.Index, n_cells: int, *, escape: float, first_interval: int, rng: np.random.Generator
) -> Screen:
    """`levels` is indexed by the screened genes. If it is empty, all cells are controls."""
    guide = np.full(n_cells, CONTROL)
    if len(levels):
        guided = rng.random(n_cells) >= CONTROL_SHARE
        guide[guided] = rng.choice(genes.get_indexer(levels.index), guided.sum())
    edited = (guide != CONTROL) & (rng.random(n_cells) >= escape)
    return Screen(levels.reindex(genes, fill_value=1).to_numpy(), first_interval, guide, edited)
