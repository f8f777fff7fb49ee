"""Which column of an edge table holds what."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from .columns import some

# Column names, the preferred first, in lower case and with letters and digits only. Beside another name for the
# regulator, "source" is where the edge was published.
NAMES = {
    "source": "sourcegenesymbol sourcegene regulator regulatorygene tf transcriptionfactor gene1 from source",
    "target": "targetgenesymbol target targetgene targetgenes targets gene2 to gene geneshortname",
    "weight": "weight coefmean",
    "sign": "mor sign",
    "mode": "modeofregulation mode regulation effect type interaction",
    "stimulation": "isstimulation",
    "inhibition": "isinhibition",
    "presence": "called edge isedge label gold goldstandard truth true istrue exists present value score importance",
}
PEAKS = {"peak_id", "gene_short_name"}
FLAGS = {"1": 1, "1.0": 1, "true": 1, "yes": 1, "0": 0, "0.0": 0, "false": 0, "no": 0}
HEADING = re.compile(r"gene|target|source|regul|factor|node|stream|\s|^(v|x|col\w*)[012]$|^0$", re.IGNORECASE)


def plain(name: object) -> str:
    return re.sub(r"[\W_]", "", str(name).lower())


def candidates(header: Iterable[object]) -> dict[str, list[int]]:
    """For each role that these names can fill, their positions, the preferred first."""
    names = [plain(name) for name in header]
    found = {
        role: [i for wanted in known.split() for i, name in enumerate(names) if name == wanted]
        for role, known in NAMES.items()
    }
    return {role: positions for role, positions in found.items() if positions}


def is_header(row: Iterable[object]) -> bool:
    return {"source", "target"} <= candidates(row).keys() or set(row) >= PEAKS


def by_name(edges: pd.DataFrame) -> dict[str, pd.Series]:
    """The column for each role that the table fills."""
    columns = {}
    for role, positions in candidates(edges.columns).items():
        best, *others = (edges.iloc[:, position] for position in positions)
        if others and role in ("source", "target"):  # a column "TF" may only say whether the gene is one
            best, *others = sorted([best, *others], key=lambda column: not np.isnan(flags(column)).any())
            if any(plain(other.name) == plain(best.name) and not other.equals(best) for other in others):
                raise ValueError(
                    f"The edge table has two columns named {best.name!r}. Rename the one that is not the {role}."
                )
        columns[role] = best
    return columns


def by_position(edges: pd.DataFrame) -> dict[str, pd.Series]:
    """Without a header: source, target and perhaps weight. Refuse a first row that may be a header of unknown names."""
    names = np.column_stack([texts(edges[0]), texts(edges[1])])
    first, rest = names[:1].ravel(), pd.Index(pd.unique(names[1:].ravel()))
    if len(rest) and not rest.isin(first).any():
        heading = any(map(HEADING.search, first)) and not any(map(HEADING.search, rest))
        words = all(re.fullmatch(r"\D+", name) and not name.isupper() for name in first) and max(map(len, first)) > 4
        if heading or (words and edges.shape[1] == 2):
            raise ValueError(
                f"The edge table starts with {some(first)}, which may be a header or an edge. Start it with the header "
                "'source,target'."
            )
    return {role: edges[i] for i, role in enumerate(["source", "target", "weight"][: edges.shape[1]])}


def texts(values: pd.Series) -> np.ndarray:
    """Stripped strings, empty where a value is missing."""
    codes, distinct = pd.factorize(values)
    return np.array([*(str(value).strip() for value in distinct), ""], object)[codes]


def flags(values: pd.Series) -> np.ndarray:
    """1 for true and 0 for false, however they are spelt, and NaN for anything else."""
    return pd.Series(texts(values), dtype=object).str.lower().map(FLAGS).to_numpy(float)
