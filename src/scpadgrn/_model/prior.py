"""Edges known beforehand, as weights on the penalties."""

from dataclasses import dataclass

import numpy as np

MAX_DISCOUNT = 4.0
POWER = 1.0


@dataclass(frozen=True)
class Prior:
    """Pairs of gene positions. Each source is a regulator."""

    source: np.ndarray
    target: np.ndarray
    restrict: bool
    """Allow only these pairs, rather than favour them."""

    def factors(self, regulators: np.ndarray, evidence: np.ndarray) -> np.ndarray:
        """Genes × regulators: what each pair's penalty is multiplied by.

        The discount is the prior pairs' mean `evidence` over that of all pairs, so a prior that the data do not
        bear out changes little.
        """
        known = self.target, np.searchsorted(regulators, self.source)
        own = regulators, np.arange(len(regulators))
        factors = np.full(evidence.shape, np.inf if self.restrict else 1.0, np.float32)
        usual = (evidence.sum(dtype=float) - evidence[own].sum()) / (evidence.size - len(regulators))
        discount = np.clip((evidence[known].mean() / usual) ** POWER, 1, MAX_DISCOUNT) if usual > 0 else 1
        factors[known] = 1 if self.restrict else 1 / discount
        factors[own] = 1
        return factors
