"""Which edges a picture has room for."""

import numpy as np

from ._style import check_count

EDGES_PER_GENE = 0.8


def best_rank(score: np.ndarray, called: np.ndarray) -> np.ndarray:
    """Each pair's best place, from 0, among the calls of any panel; infinite if it has none."""
    rank = np.argsort(np.argsort(np.where(called, -score, np.inf), axis=1, kind="stable"), axis=1)
    return np.where(called, rank, np.inf).min(axis=0)


def strongest(
    source: np.ndarray, target: np.ndarray, score: np.ndarray, called: np.ndarray, max_edges: int | None, room: int
) -> np.ndarray:
    """A mask of `max_edges` pairs, taken in turn from each panel's best-scored calls.

    All panels draw this one set, or else an edge that merely slips in rank would seem to switch off. By default it
    has as many pairs as suit `room` genes, and brings in no more genes than that.
    """
    order = np.lexsort([-(score * called).max(axis=0), best_rank(score, called)])[: called.any(axis=0).sum()]
    if max_edges is None:
        entries = np.sort(np.unique(np.column_stack([source, target])[order], return_index=True)[1]) // 2
        max_edges = int(min(EDGES_PER_GENE * room, entries[room] if len(entries) > room else np.inf))
    check_count("max_edges", max_edges)
    return np.isin(np.arange(len(source)), order[:max_edges])


def edge_count(shown: int, total: int, n_panels: int = 1) -> str:
    if shown < total and n_panels > 1:
        return f"{shown:,} of {total:,} edges, the strongest over time"
    if shown < total:
        return f"strongest {shown:,} of {total:,} edges"
    return {0: "no edges", 1: "1 edge"}.get(total, f"{total:,} edges")
