"""Where a tool's work runs."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

from .._parallel import Map, workers


@contextmanager
def pools(n_jobs: int | None, client: Any) -> Iterator[tuple[Map, Map]]:
    """The local threads, which read the cells, and the pool that fits: `client`, or else the same threads."""
    with workers(n_jobs) as readers, nullcontext(readers) if client is None else workers(n_jobs, client) as pool:
        yield readers, pool
