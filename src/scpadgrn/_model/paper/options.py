"""The options for penalties and solvers."""

import numpy as np

SOLVERS = ("exact", "padmm", "admm")
CRITERIA = ("cv", "bic")


def check_options(alpha: float | None, beta: float | None, solver: str, criterion: str, tol: float | None) -> None:
    for name, choice, choices in ("solver", solver, SOLVERS), ("criterion", criterion, CRITERIA):
        if choice not in choices:
            raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {choice!r}.")
    for name, value in ("alpha", alpha), ("beta", beta), ("tol", tol):
        if not isinstance(value, int | float | np.integer | np.floating | None):
            raise TypeError(f"{name} must be a number or None, not {value!r}.")
        if value is not None and not 0 <= value < np.inf:
            raise ValueError(f"{name} must be finite and not negative, not {value}.")
    if tol == 0:
        raise ValueError("tol must be above 0, or None for the solver's default.")
