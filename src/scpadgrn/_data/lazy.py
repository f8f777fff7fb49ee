"""Dask arrays, as `anndata.experimental.read_lazy` gives them. Dask is imported only once there is one."""

from functools import partial
from typing import Any

import numpy as np


def is_lazy(values: Any) -> bool:
    return hasattr(values, "dask")


def computed(values: Any) -> Any:
    """A dask array in memory. It is computed here even if a client is active, unless it was persisted on one."""
    from dask.local import get_sync

    tasks = (task for layer in values.dask.layers.values() if layer.is_materialized() for task in layer.values())
    return values.compute(scheduler=next((task.client for task in tasks if hasattr(task, "client")), get_sync))


def to_memory(table: Any) -> Any:
    """A lazy table in memory, read here even if a client is active."""
    import dask
    from dask.local import get_sync

    with dask.config.set(scheduler=get_sync):
        return table.to_memory()


def read_in_blocks(values: Any, boundaries: np.ndarray) -> Any:
    """A sparse matrix straight from a file, set to read between these rows. Any other array is left as it is.

    anndata reads 1,000 rows at a time, and so unpacks each compressed chunk of a file many times over. `rechunk` would
    only join those small reads; this hands anndata's own reader larger ones.
    """
    from dask.array import map_blocks

    layer, *others = values.dask.layers.values()
    readers = [item for item, _ in getattr(layer, "indices", ()) if isinstance(item, partial)]
    if others or [getattr(reader.func, "__name__", "") for reader in readers] != ["make_dask_chunk"]:
        return values
    chunks = tuple(np.diff(np.unique(boundaries)).tolist()), values.chunks[1]
    return map_blocks(readers[0], chunks=chunks, dtype=values.dtype, meta=values._meta)
