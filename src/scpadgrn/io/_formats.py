"""Tables of nodes and edges, as the text of each kind of file."""

import csv
import json
from collections.abc import Callable
from functools import partial
from xml.sax.saxutils import escape, quoteattr

import numpy as np
import pandas as pd

ENDS = ["source", "target"]
GRAPHML_TYPES = {"b": "boolean", "i": "long", "u": "long", "f": "double"}
SIGNS = {"activation": "+", "repression": "-", "unknown": "?"}


def _table(nodes: pd.DataFrame, edges: pd.DataFrame, separator: str) -> str:
    texts = {name: _each(edges[name], _inert) for name in edges.select_dtypes(exclude=["number", "bool"])}
    return edges.assign(**texts).to_csv(sep=separator, index=False, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")


def _gmt(nodes: pd.DataFrame, edges: pd.DataFrame) -> str:
    """A line for each regulator and sign. Its description names the targets whose direction is unsure."""
    if len(broken := nodes["name"][nodes["name"].str.contains("[\t\r\n]")]):
        raise ValueError(f"GMT cannot hold the tab or line break in {broken.iloc[0]!r}. Rename the gene.")
    lines = []
    for (source, interaction), rows in edges.groupby(["source", "interaction"]):
        targets = rows.drop_duplicates("target")
        unsure = targets["target"][targets["orientation"] == "unsure"] if "orientation" in rows else []
        about = f"{interaction} by {source}" + (f"; direction unsure: {' '.join(unsure)}" if len(unsure) else "")
        lines.append("\t".join(map(_inert, [f"{source}({SIGNS[interaction]})", about, *targets["target"]])) + "\n")
    return "".join(lines)


def _cytoscape(nodes: pd.DataFrame, edges: pd.DataFrame) -> str:
    def elements(table: pd.DataFrame) -> list[dict]:
        rows = zip(*(column.tolist() for _, column in table.items()), strict=True)
        names = list(table)  # JSON has no NaN, the one value that differs from itself
        return [{"data": {n: value for n, value in zip(names, row, strict=True) if value == value}} for row in rows]

    # Nodes and edges share one space of ids, so an edge's is longer than any gene name that it could equal.
    prefix = "e" + "_" * max((len(name) for name in nodes["name"] if name.startswith("e")), default=0)
    number = np.arange(len(edges))  # networkx tells parallel edges apart by their "key"
    graph = {
        "nodes": elements(nodes.assign(id=nodes["name"], value=nodes["name"])),
        "edges": elements(edges.assign(id=np.char.add(prefix, number.astype(str)), key=number)),
    }
    return json.dumps({"data": {"name": "scpadgrn"}, "directed": True, "multigraph": True, "elements": graph})


def _graphml(nodes: pd.DataFrame, edges: pd.DataFrame) -> str:
    """Built column by column: an XML tree of 100,000 edges takes many seconds."""
    node_keys, node_data = _graphml_data("node", nodes)
    edge_keys, edge_data = _graphml_data("edge", edges.drop(columns=ENDS))
    name, source, target = (_each(column, quoteattr) for column in (nodes["name"], edges["source"], edges["target"]))
    lines = [
        '<?xml version="1.0" encoding="UTF-8"?>',
        '<graphml xmlns="http://graphml.graphdrawing.org/xmlns">',
        *node_keys,
        *edge_keys,
        '<graph edgedefault="directed">',
        *("<node id=" + name + ">" + node_data + "</node>"),
        *("<edge source=" + source + " target=" + target + ">" + edge_data + "</edge>"),
        "</graph>",
        "</graphml>\n",
    ]
    return "\n".join(lines)


def _graphml_data(element: str, table: pd.DataFrame) -> tuple[list[str], np.ndarray]:
    """The declarations of the columns, and each row's values. Missing ones are left out."""
    keys, data = [], np.full(len(table), "", object)
    for number, (name, column) in enumerate(table.items()):
        key, kind = f"{element}{number}", GRAPHML_TYPES.get(column.dtype.kind, "string")
        keys.append(f'<key id="{key}" for="{element}" attr.name={quoteattr(name)} attr.type="{kind}"/>')
        values = _each(column, escape if kind == "string" else str.lower)
        data += np.where(column.isna(), "", f'<data key="{key}">' + values + "</data>")
    return keys, data


def _inert(text: str) -> str:
    """Text that a spreadsheet does not take for a formula."""
    return " " + text if text.startswith(tuple("=+-@\t\r")) else text


def _each(column: pd.Series, text: Callable[[str], str]) -> np.ndarray:
    """A column as text, with one call for each distinct value."""
    codes, values = pd.factorize(column, use_na_sentinel=False)
    return np.array([text(str(value)) for value in values.tolist()], object)[codes]


FORMATS: dict[str, Callable[[pd.DataFrame, pd.DataFrame], str]] = {
    ".graphml": _graphml,
    ".cyjs": _cytoscape,
    ".json": _cytoscape,
    ".csv": partial(_table, separator=","),
    ".tsv": partial(_table, separator="\t"),
    ".gmt": _gmt,
}
