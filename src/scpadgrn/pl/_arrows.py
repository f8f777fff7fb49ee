"""Curved edges with arrow and T heads, each head at a place of its own on its node. Lengths are in points."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.spatial import KDTree

from ._layout import direction

BEND = 0.16  # radians; parts an edge from its reverse
GAP = 1.2  # between a head and its node
T = np.linspace(0, 1, 48)  # along a curve
SWERVES = np.array(
    [0, 0.02, -0.02, 0.04, -0.04, 0.07, -0.07, 0.1, 0.14, 0.18]
)  # sideways, as shares of an edge's length


@dataclass(frozen=True)
class Arrows:
    curves: np.ndarray
    """Edges × points × 2."""
    heads: np.ndarray
    """Edges × 4 corners × 2."""


def arrows(
    xy: np.ndarray, radius: np.ndarray, source: np.ndarray, target: np.ndarray, activates: np.ndarray, head: float
) -> Arrows:
    """The shapes of edges between round nodes, with heads of length `head`."""
    chord = xy[target] - xy[source]
    heading = np.arctan2(chord[:, 1], chord[:, 0])
    nodes = np.concatenate([source, target])
    widths = np.repeat([0.2 * head, 1.2 * head], len(source))
    # Heads that do not fit around their node stand further off, and then shrink.
    needed = np.bincount(nodes, widths, len(xy)) / (2 * np.pi)
    orbit = np.clip(needed, radius + GAP, radius + GAP + head)
    size = head * np.clip(orbit / np.maximum(needed, GAP), 0.6, 1)[target, None]
    ports = _spread(nodes, np.concatenate([heading + BEND, heading + np.pi - BEND]), widths / orbit[nodes])
    leaving, arriving = np.split(direction(ports), 2)

    start = xy[source] + leaving * radius[source, None]
    tip = xy[target] + arriving * orbit[target, None]
    end = tip + arriving * size * np.where(activates, 0.9, 0.15)[:, None]
    reach = np.minimum(0.3 * np.linalg.norm(end - start, axis=1, keepdims=True), 9 * head)
    bezier = np.column_stack([(1 - T) ** 3, 3 * T * (1 - T) ** 2, 3 * T**2 * (1 - T), T**3])
    curves = bezier @ np.stack([start, start + reach * leaving, end + reach * arriving, end], axis=1)
    curves = _swerve(curves, direction(heading + np.pi / 2), xy, radius, source, target)

    arrow = [(0, 0), (1, 0.4), (1, 0), (1, -0.4)]
    tee = [(0, 0.52), (0.26, 0.52), (0.26, -0.52), (0, -0.52)]
    frame = np.stack([arriving, arriving[:, ::-1] * [-1, 1]], axis=1)
    return Arrows(curves, tip[:, None] + size[:, None] * np.where(activates[:, None, None], arrow, tee) @ frame)


def _swerve(
    curves: np.ndarray, left: np.ndarray, xy: np.ndarray, radius: np.ndarray, source: np.ndarray, target: np.ndarray
) -> np.ndarray:
    """Bow each curve around other nodes, since an edge that passes behind a node seems to end there."""
    if not len(curves):
        return curves
    length = np.linalg.norm(curves[:, -1] - curves[:, 0], axis=1)
    bow = (length[:, None] * left)[:, None] * (4 * T * (1 - T))[:, None] ** 1.5
    options = curves + SWERVES[:, None, None, None] * bow
    distance, node = KDTree(xy).query(options)
    depth = np.maximum(radius[node] + 2.5 - distance, 0) * (node != source[:, None]) * (node != target[:, None])
    cost = (depth * radius[node]).sum(axis=2) * length / len(T) + 100 * np.abs(SWERVES[:, None])
    return options[cost.argmin(axis=0), np.arange(len(curves))]


def _spread(nodes: np.ndarray, angles: np.ndarray, widths: np.ndarray) -> np.ndarray:
    """Move the angles around each node as little as possible, until each has its width to itself."""
    turn = 2 * np.pi
    angles = angles % turn
    for node in np.flatnonzero(np.bincount(nodes) > 1):
        ends = np.flatnonzero(nodes == node)
        ends = ends[np.argsort(angles[ends])]
        ends = np.roll(
            ends, -1 - np.diff(angles[ends], append=angles[ends[0]] + turn).argmax()
        )  # cut at the widest gap
        wanted = angles[ends[0]] + (angles[ends] - angles[ends[0]]) % turn
        width = widths[ends] * min(1, turn / widths[ends].sum())
        offset = np.cumsum(width) - width / 2
        shift = isotonic_regression(wanted - offset).x
        middle, slack = (shift[0] + shift[-1]) / 2, (turn - width.sum()) / 2
        angles[ends] = offset + np.clip(shift, middle - slack, middle + slack)
    return angles
