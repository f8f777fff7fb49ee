"""What the pipeline finds in shuffled cells."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..sampling import spread
from .moments import Moments
from .moments.accumulate import of_values
from .orient import entry_penalties
from .penalties import Penalties
from .pipeline import Pipeline
from .settings import Settings


def probes(regulates: np.ndarray, settings: Settings) -> np.ndarray:
    """The genes whose values are kept for shuffling, regulators first."""
    return np.concatenate([spread(np.flatnonzero(mask), settings.null_genes) for mask in (regulates, ~regulates)])


@dataclass(frozen=True)
class Null:
    """Copies of the data with each gene shuffled over all cells, to be fitted like the real thing."""

    pipeline: Pipeline
    copies: list[Moments]
    entries: np.ndarray
    """The values of α under which their pairs would enter an empty network."""

    @classmethod
    def shuffle(cls, values: np.ndarray, moments: Moments, settings: Settings, rng: np.random.Generator) -> Self:
        """From the cells × `probes` values behind `moments`."""
        repeats = max(
            1, settings.null_genes // 2 // values.shape[1]
        )  # a handful of genes alone would give too few pairs
        n_regulators = repeats * min(moments.n_regulators, settings.null_genes)
        by_gene = np.sort(np.repeat(values.T, repeats, axis=0))  # sorted, so that the cells' order has no effect
        n_copies = min(settings.max_shuffles, -(-settings.null_pairs // (n_regulators * (len(by_gene) - 1))))
        rng.permuted(by_gene, axis=1, out=by_gene)
        # Rotating each shuffled gene by its own offset pairs the cells anew, for far less than another shuffle.
        offsets = rng.integers(len(values), size=(n_copies, len(by_gene)))
        rotated = (np.array([np.roll(gene, by) for gene, by in zip(by_gene, row, strict=True)]) for row in offsets)
        pipeline, copies = Pipeline(settings), [of_values(copy, n_regulators, moments.counts) for copy in rotated]
        return cls(pipeline, copies, np.concatenate([entry_penalties(*pipeline.prepare(copy)) for copy in copies]))

    def threshold(self, penalties: Penalties, damping: float) -> float:
        """The strength that a call must exceed: a margin above the mean of the strongest 0.1% of the pairs here.

        These copies lack the data's `damping`, which acts twice on an effect: in the coupling, and in its feedback.
        """
        undamped = Penalties(*(value / damping for value in vars(penalties).values()))
        peaks: list[float] = []
        for copy in self.copies:
            if (block := self.pipeline.run(copy, undamped)).guided:
                peaks += block.pairs.strength.max(axis=0)[block.pairs.source != block.pairs.target].tolist()
        n_pairs = sum(copy.n_regulators * (len(copy.genes) - 1) for copy in self.copies)
        count = 1 + n_pairs // 1000  # pairs that never entered count as 0
        return damping**2 * (self.pipeline.settings.margin * sum(sorted(peaks, reverse=True)[:count]) / count)
