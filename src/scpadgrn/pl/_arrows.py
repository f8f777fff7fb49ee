"""Curved edges with arrow and T heads, each head at a place of its own on its node. Lengths are in points."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import isotonic_regression

from ._layout import direction

BEND = 0.16  # radians; parts an edge from its reverse
GAP = 1.2  # between a head and its node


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
    widths = np.repeat([0.25 * head, 1.25 * head], len(source)) / (radius[nodes] + GAP + head / 2)
    ports = _spread(nodes, np.concatenate([heading + BEND, heading + np.pi - BEND]), widths)
    leaving, arriving = np.split(direction(ports), 2)

    start = xy[source] + leaving * radius[source, None]
    tip = xy[target] + arriving * (radius[target, None] + GAP)
    end = tip + arriving * head * np.where(activates, 0.9, 0.15)[:, None]
    reach = np.minimum(0.3 * np.linalg.norm(end - start, axis=1, keepdims=True), 9 * head)
    t = (1 - np.cos(np.linspace(0, np.pi, 28))) / 2
    bezier = np.column_stack([(1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t**2 * (1 - t), t**3])
    curves = bezier @ np.stack([start, start + reach * leaving, end + reach * arriving, end], axis=1)

    arrow = [(0, 0), (1, 0.4), (1, 0), (1, -0.4)]
    tee = [(0, 0.52), (0.26, 0.52), (0.26, -0.52), (0, -0.52)]
    frame = np.stack([arriving, arriving[:, ::-1] * [-1, 1]], axis=1)
    return Arrows(curves, tip[:, None] + head * np.where(activates[:, None, None], arrow, tee) @ frame)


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
