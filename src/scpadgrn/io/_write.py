"""The called network, as files for other programs."""

import csv
import json
from collections.abc import Callable
from functools import partial
from os import PathLike
from pathlib import Path
from xml.sax.saxutils import escape, quoteattr

import numpy as np
import pandas as pd
from anndata import AnnData

from .. import get
from .._data.gene_sets import display_names
from .._data.store import kept_genes
from .._data.subnetwork import check_interval

ENDS = ["source", "target"]


def write_network(
    adata: AnnData,
    path: str | PathLike,
    *,
    interval: int | None = None,
    pooled: bool = False,
    gene_symbols: str | None = None,
    key: str = "dgrn",
) -> None:
    """Write the called edges to a file, with the columns of :func:`scpadgrn.get.edges` and their `interaction`.

    By default a pair has one edge for each interval in which it is called. Graph files have a node for every
    modelled gene.

    Parameters
    ----------
    adata
        Data after :func:`scpadgrn.tl.infer_network`.
    path
        Its suffix sets the format: ``.graphml``; ``.cyjs`` or ``.json`` for Cytoscape; ``.csv`` or ``.tsv`` for a
        table. In a table, text that a spreadsheet would take for a formula gets a leading space, which
        :func:`read_edges` removes.
    interval
        Write this interval alone, counted from 0.
    pooled
        Write one edge for each pair, over all intervals.
    gene_symbols
        Name genes by this column of `var`.
    key
        The key of the fit.

    Returns
    -------
    `None`. A file at `path` is replaced.

    Examples
    --------
    >>> import tempfile
    >>> import scpadgrn as spg
    >>> adata = spg.datasets.simulate_cells()
    >>> spg.tl.infer_network(adata, "time")
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     spg.io.write_network(adata, f"{folder}/network.graphml", pooled=True)
    """
    path = Path(path)
    if path.suffix.lower() not in FORMATS:
        raise ValueError(f"Cannot tell the format of {path.name!r}. End the name with one of {', '.join(FORMATS)}.")
    if pooled and interval is not None:
        raise ValueError("Pass either `interval` or `pooled`, not both.")
    edges = get.edges(adata, pooled=pooled, key=key)
    if interval is not None:
        check_interval(interval, len(get.intervals(adata, key=key)))
        edges = edges[edges["interval"] == interval]
    genes = adata.var_names[kept_genes(adata, key)[1]]
    names = display_names(adata, genes, gene_symbols)
    edges = edges.assign(
        **{end: names[genes.get_indexer(edges[end])] for end in ENDS},
        interaction=np.where(edges["weight"] > 0, "activation", np.where(edges["weight"] < 0, "repression", "unknown")),
    )
    path.write_text(FORMATS[path.suffix.lower()](names, edges), encoding="utf-8", newline="")


def _table(names: np.ndarray, edges: pd.DataFrame, separator: str) -> str:
    def inert(text: str) -> str:
        return " " + text if text.startswith(tuple("=+-@\t\r")) else text

    texts = {name: _each(edges[name], inert) for name in edges.select_dtypes(exclude="number")}
    return edges.assign(**texts).to_csv(sep=separator, index=False, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")


def _cytoscape(names: np.ndarray, edges: pd.DataFrame) -> str:
    # Nodes and edges share one space of ids, so an edge's is longer than any gene name that it could equal.
    prefix = "e" + "_" * max((len(name) for name in names if name.startswith("e")), default=0)
    number = np.arange(len(edges))  # networkx tells parallel edges apart by their "key"
    columns = {"id": np.char.add(prefix, number.astype(str)), "key": number, **edges}
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    elements = {
        "nodes": [{"data": {"id": name, "name": name, "value": name}} for name in names],
        "edges": [{"data": dict(zip(columns, row, strict=True))} for row in rows],
    }
    return json.dumps({"data": {"name": "scpadgrn"}, "directed": True, "multigraph": True, "elements": elements})


def _graphml(names: np.ndarray, edges: pd.DataFrame) -> str:
    """Built column by column: an XML tree of 100,000 edges takes many seconds."""
    keys = ['<key id="name" for="node" attr.name="name" attr.type="string"/>']
    nodes = [f'<node id={quoteattr(name)}><data key="name">{escape(name)}</data></node>' for name in names]
    lines = "<edge source=" + _each(edges["source"], quoteattr) + " target=" + _each(edges["target"], quoteattr) + ">"
    for name, column in edges.drop(columns=ENDS).items():
        kind = {"i": "long", "u": "long", "f": "double"}.get(column.dtype.kind, "string")
        keys.append(f'<key id="{name}" for="edge" attr.name="{name}" attr.type="{kind}"/>')
        lines += f'<data key="{name}">' + _each(column, escape if kind == "string" else str) + "</data>"
    head = '<?xml version="1.0" encoding="UTF-8"?>\n<graphml xmlns="http://graphml.graphdrawing.org/xmlns">'
    graph = ['<graph edgedefault="directed">', *nodes, *(lines + "</edge>"), "</graph>"]
    return "\n".join([head, *keys, *graph, "</graphml>\n"])


def _each(column: pd.Series, text: Callable[[str], str]) -> np.ndarray:
    """A column as text, with one call for each distinct value."""
    codes, values = pd.factorize(column, use_na_sentinel=False)
    return np.array([text(value) for value in values.tolist()], object)[codes]


FORMATS: dict[str, Callable[[np.ndarray, pd.DataFrame], str]] = {
    ".graphml": _graphml,
    ".cyjs": _cytoscape,
    ".json": _cytoscape,
    ".csv": partial(_table, separator=","),
    ".tsv": partial(_table, separator="\t"),
}
