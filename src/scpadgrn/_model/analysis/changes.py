"""How the called edges differ between intervals."""

import numpy as np

CHANGES = ("exclusive", "gained", "lost", "reversed")


def changes(called: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """`CHANGES` × intervals × pairs, boolean. A change is dated to the later of the two intervals that it compares."""
    sign = np.sign(weight) * called
    before = np.concatenate([sign[:1], sign[:-1]])
    return np.stack(
        [called & (called.sum(axis=0) == 1), called & (before == 0), ~called & (before != 0), sign * before < 0]
    )
