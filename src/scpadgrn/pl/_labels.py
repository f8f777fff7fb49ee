"""Gene names beside their nodes, clear of each other, of nodes and of heads. Lengths are in points."""

from collections.abc import Iterable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from ._arrows import Arrows
from ._layout import direction
from ._style import plain

AROUND = np.tile(direction(np.arange(16) * np.pi / 8), (5, 1))
BEYOND = np.repeat([1.5, 4.5, 8, 14, 20], 16)
BACKING = {"boxstyle": "round,pad=0.05", "facecolor": "white", "edgecolor": "none", "alpha": 0.75}
LEADER = 6  # a name further from its node is tied to it by a line


def text_widths(names: Iterable[str], weight: str = "normal") -> np.ndarray:
    """Each name's width, for a font of size 1."""
    font = FontProperties(size=10, weight=weight)
    return np.array([text_to_path.get_text_width_height_descent(name, font, False)[0] / 10 for name in names])


def draw_labels(
    ax: Axes,
    names: np.ndarray,
    sizes: np.ndarray,
    bold: np.ndarray,
    xy: np.ndarray,
    radius: np.ndarray,
    edges: Arrows,
    limit: np.ndarray,
) -> int:
    """Label the nodes in turn, within ±`limit`; `sizes` has each label's width and height. Count those without room."""
    heads, lines = edges.heads.reshape(-1, 2), edges.curves[:, 1:-1].reshape(-1, 2)
    placed, placed_half = np.empty((0, 2)), np.empty((0, 2))
    leaders = []
    for name, size, heavy, centre, r in zip(names, sizes, bold, xy, radius, strict=True):
        half = size / 2
        spots = centre + AROUND * (r + BEYOND[:, None]) + np.clip(AROUND * 2, -1, 1) * half
        clearance = np.linalg.norm(np.maximum(np.abs(spots[:, None] - xy) - half, 0), axis=2) - radius
        blocked = (
            (clearance < 0.5).any(axis=1)
            | (np.abs(spots[:, None] - placed) < half + placed_half + [2, 0.8]).all(axis=2).any(axis=1)
            | (np.abs(spots) + half > limit - 3).any(axis=1)
            | (_covered(heads, spots, half) > 0)
        )
        if blocked.all():
            continue
        # Other nodes that the name could be taken to mean.
        rivals = ((clearance < np.minimum(BEYOND[:, None], LEADER) + 3) & (xy != centre).any(axis=1)).sum(axis=1)
        cost = _covered(lines, spots, half) + 1.5 * BEYOND + 30 * rivals
        best = np.where(blocked, np.inf, cost - AROUND @ centre / limit.max()).argmin()
        spot = spots[best]
        ax.text(
            spot[0],
            spot[1],
            plain(name),
            size=size[1],
            color="black",
            weight="bold" if heavy else "normal",
            ha="center",
            va="center_baseline",
            bbox=BACKING,
            zorder=3.5,
        )
        if BEYOND[best] > LEADER:
            leaders.append([centre, np.clip(centre, spot - half, spot + half)])
        placed, placed_half = np.vstack([placed, spot]), np.vstack([placed_half, half])
    ax.add_collection(LineCollection(leaders, colors="black", lw=0.8, ls=":", zorder=2.5))
    return len(names) - len(placed)


def _covered(points: np.ndarray, spots: np.ndarray, half: np.ndarray) -> np.ndarray:
    """How many points a label would cover at each spot."""
    half = half + 0.5
    near = points[((points > spots.min(axis=0) - half) & (points < spots.max(axis=0) + half)).all(axis=1)]
    return (np.abs(spots[:, None] - near) < half).all(axis=2).sum(axis=1)
