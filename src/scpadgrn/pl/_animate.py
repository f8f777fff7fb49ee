"""The network over time, as a GIF."""

from base64 import b64encode
from io import BytesIO
from os import PathLike

import matplotlib.pyplot as plt
import numpy as np
from anndata import AnnData
from matplotlib.backends.backend_agg import FigureCanvasAgg
from PIL import Image

from .._docs import documented
from ..get._drawing import Edges, Genes, read_subnetwork
from ._graph import ROOM
from ._media import Media
from ._network import interval_titles, marked_genes, network_legend, network_scene
from ._shading import Color, read_shading

DPI = 130


@documented
def animate(
    adata: AnnData,
    path: str | PathLike | None = None,
    *,
    genes: Genes | None = None,
    neighbors: bool = False,
    highlight: Genes | None = None,
    color: Color = "expression",
    reference: Edges | None = None,
    max_edges: int | None = None,
    seconds: float = 1.5,
    gene_symbols: str | None = None,
    key: str = "dgrn",
) -> Media:
    """Play the panels of :func:`network` one after another.

    Parameters
    ----------
    %(adata)s
    path
        A ``.gif`` file to write.
    genes, neighbors, highlight, color, reference, max_edges
        As in :func:`network`.
    seconds
        How long each interval is shown.
    %(gene_symbols)s
    %(key)s

    Returns
    -------
    The GIF, with a frame for each interval. A notebook plays it inline, and its `save` method writes it.

    Examples
    --------
    >>> import scpadgrn as spg
    >>> adata = spg.datasets.simulate_cells()
    >>> spg.tl.infer_network(adata, "time")
    >>> spg.pl.animate(adata)
    Media(suffix='.gif')
    """
    if not 0.02 <= seconds <= 600:
        raise ValueError(f"A GIF shows a frame for 0.02 to 600 seconds, not {seconds}.")
    net = read_subnetwork(adata, key, genes, neighbors=neighbors, reference=reference, gene_symbols=gene_symbols)
    marked = marked_genes(adata, net, highlight, neighbors, gene_symbols)
    scene = network_scene(net, marked, read_shading(adata, key, net, color), max_edges, ROOM)
    figure, (ax,) = scene.canvas(1, 1)
    plt.close(figure)  # a notebook would show it beside the animation
    figure.set(dpi=DPI, facecolor="white")
    canvas, frames = FigureCanvasAgg(figure), []
    for index, title in enumerate(interval_titles(adata, key)):
        ax.clear()
        scene.draw(ax, index, title)
        if index == 0:
            network_legend(scene, figure)
        canvas.draw()
        picture = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
        frames.append(picture.quantize(method=Image.Quantize.MAXCOVERAGE))

    file = BytesIO()
    frames[0].save(file, "GIF", save_all=True, append_images=frames[1:], duration=round(1000 * seconds), loop=0)
    image = f'<img alt="The network over time" src="data:image/gif;base64,{b64encode(file.getvalue()).decode()}">'
    media = Media(".gif", file.getvalue(), image)
    if path is not None:
        media.save(path)
    return media
