"""Which genes were perturbed in which cells."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse


@dataclass(frozen=True)
class Screen:
    """A cell that is neither a control nor carries a perturbation has no guide, and is compared with nothing."""

    names: pd.Index
    """The perturbed genes, sorted, as in `var_names` if they are there. One both lost and gained stands twice."""
    genes: np.ndarray
    """Each one's position among the course's genes, or −1 if it is not modelled."""
    signs: np.ndarray
    """−1 for a loss of function, +1 for an over-expression."""
    carried: sparse.csr_array
    """All of obs × perturbations: 1 where the cell carries it."""
    controls: np.ndarray
    """A mask over obs."""
    runner_up: np.ndarray | None = None
    """The χ² of each perturbation's second most significant shift."""
    n_confounders: int = 0
    """So many of the design's covariates, the last ones, are guides: see `shifts.allow_for_guides`."""
