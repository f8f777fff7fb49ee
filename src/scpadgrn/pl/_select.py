"""Which edges a picture has room for."""

import numpy as np

from ._style import check_count

EDGES_PER_GENE = 0.8
FEWEST_EDGES = 10  # a panel keeps these, however many genes that brings


def strongest(
    source: np.ndarray, target: np.ndarray, score: np.ndarray, called: np.ndarray, max_edges: int | None, room: int
) -> np.ndarray:
    """Panels × pairs: each panel's `max_edges` best-scored calls.

    By default that is as many as suit `room` genes, and bring no more than that into all panels together.
    """
    rank = np.full(called.shape, np.inf)
    for ranks, scores, calls in zip(rank, score, called, strict=True):
        ranks[np.flatnonzero(calls)[np.argsort(-scores[calls], kind="stable")]] = np.arange(calls.sum())
    if max_edges is None:
        best = np.tile(rank.min(axis=0), 2)
        order = np.argsort(best)
        entries = np.sort(np.unique(np.concatenate([source, target])[order], return_index=True)[1])
        crowded = best[order[entries[room]]] if len(entries) > room else np.inf
        max_edges = int(min(EDGES_PER_GENE * room, max(crowded, FEWEST_EDGES)))
    check_count("max_edges", max_edges)
    return rank < max_edges


def edge_count(shown: int, total: int) -> str:
    if shown < total:
        return f"strongest {shown:,} of {total:,} edges"
    return {0: "no edges", 1: "1 edge"}.get(total, f"{total:,} edges")
