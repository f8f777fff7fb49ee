"""Edges known beforehand, as weights on the penalties."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

MAX_DISCOUNT = 3.0


@dataclass(frozen=True)
class Prior:
    """Pairs of gene positions. Each source is a regulator."""

    source: np.ndarray
    target: np.ndarray
    restrict: bool
    """Allow only these pairs, rather than favour them."""

    def factors(self, genes: np.ndarray, evidence: np.ndarray) -> np.ndarray:
        """What each pair's penalty is multiplied by, for `genes` × the regulators, which are the first of them.

        The discount grows with the known pairs' mean `evidence` over that of all pairs, so a prior that the data do not
        bear out changes little.
        """
        rows, columns = (pd.Index(genes).get_indexer(ends) for ends in (self.target, self.source))
        present = (rows >= 0) & (columns >= 0)
        known = rows[present], columns[present]
        factors = np.full(evidence.shape, np.inf if self.restrict else 1.0, np.float32)
        usual = (evidence.sum(dtype=float) - evidence.trace()) / (evidence.size - evidence.shape[1])
        discount = (
            np.clip((evidence[known].mean() / usual) ** 1.5, 1, MAX_DISCOUNT) if usual > 0 and len(known[0]) else 1
        )
        both = known[0] < evidence.shape[1]
        factors[known[1][both], known[0][both]] *= np.sqrt(discount)  # a known edge speaks against its reverse
        factors[known] = 1 / discount
        np.fill_diagonal(factors, 1)
        return factors
