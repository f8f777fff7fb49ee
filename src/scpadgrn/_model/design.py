"""What is known of the cells besides their expression and time."""

from dataclasses import dataclass, field

import numpy as np

from .screen import Screen


@dataclass(frozen=True)
class Design:
    """Arrays cover all of obs. Each is `None` unless the user gave it."""

    samples: np.ndarray | None = None
    """Each cell's batch or replicate, numbered by name."""
    covariates: np.ndarray | None = None
    """Cells × columns, with a column for each category of a categorical covariate."""
    weights: np.ndarray | None = None
    """How much each cell counts."""
    screen: Screen | None = None
    params: dict = field(default_factory=dict)
    """The options from which it can be read again."""

    def nuisance(self, cells: np.ndarray) -> np.ndarray:
        """Cells × columns whose effects are not regulation: a constant, the samples and the covariates."""
        columns = [np.ones((len(cells), 1))]
        if self.samples is not None:
            columns.append(self.samples[cells, None] == np.unique(self.samples[cells])[1:])
        if self.covariates is not None:
            columns.append(self.covariates[cells])
        return np.hstack(columns)
