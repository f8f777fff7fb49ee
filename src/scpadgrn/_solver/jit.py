"""How kernels are compiled.

Kernels use plain loops: array expressions and slice assignments take several times as long to compile.
"""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np

# Sums may be reordered, which vectorises them; infinities keep their meaning.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz"}}


def kernel(function: Callable) -> Callable:
    """Compile a function that Python calls. It releases the GIL, and is cached on disk if any folder is writable."""
    try:
        return numba.njit(function, nogil=True, cache=True, **_OPTIONS)
    except RuntimeError:
        return numba.njit(function, nogil=True, **_OPTIONS)


def subroutine(function: Callable) -> Callable:
    """Compile a function that only kernels call. It is cached as part of them."""
    options: dict[str, Any] = _OPTIONS | {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return numba.njit(function, **options)


def read_only(array: np.ndarray) -> np.ndarray:
    """A view to hand to a kernel, which would otherwise be compiled once for writable input and once for the rest."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


@numba.njit(inline="always")
def span(start: int, stop: int) -> range:
    """A range of unsigned indices, which need no check for wrapping around, so that loops over them vectorise."""
    return range(np.uint64(start), np.uint64(stop))
