"""What either method gives."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from .._solver.problem import Solution
from .cluster import Clusters
from .network import Network


@dataclass(frozen=True)
class Result:
    network: Network
    clusters: Clusters
    intercept: np.ndarray
    """Intervals × genes."""
    solution: Solution
    """For the solver's report."""
    tuning: pd.DataFrame
    settings: dict
    """The values that tuning settled."""
