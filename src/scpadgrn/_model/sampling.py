"""Samples that need no random numbers."""

import numpy as np


def spread(items: np.ndarray, limit: int) -> np.ndarray:
    """At most `limit` items, evenly spaced, so that sorted ones cover their whole range."""
    return items if len(items) <= limit else items[(2 * np.arange(limit) + 1) * len(items) // (2 * limit)]
