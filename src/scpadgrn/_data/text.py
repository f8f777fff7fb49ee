"""Delimited text, as people and spreadsheets save it."""

import csv
import re
from itertools import filterfalse, islice
from os import PathLike
from pathlib import Path

Rows = dict[int, list[str]]
COMMENT = re.compile(r"\s*#(?!(REF!|NAME\?|N/A|VALUE!|DIV/0!|NUM!|NULL!))")  # a spreadsheet's errors are names


def read_rows(path: str | PathLike, *, plain_tabs: bool = False) -> tuple[Rows, Rows]:
    """The stripped fields of each line that is not blank, by line number: the data, and the `#` comments.

    The separator is whichever of tab (favoured), semicolon, comma and bar is on most lines, or else spaces. With
    `plain_tabs`, as in GMT, every tab separates, and a quotation mark counts only if it has a pair around the field.
    """
    try:
        text = Path(path).read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise ValueError(f"{path} is not UTF-8 text ({error.reason}). Unpack it, or save it as UTF-8.") from None
    lines = {number: line for number, line in enumerate(text.split("\n"), 1) if line.strip()}
    sample = [re.sub('".*?"', "", line) for line in islice(filterfalse(COMMENT.match, lines.values()), 200)]
    counts = {mark: sum(mark in line for line in sample) for mark in "\t;,|"}
    separator = max(counts, key=lambda mark: counts[mark] * (1.5 if mark == "\t" else 1))
    if 3 * counts[separator] < len(sample):
        separator = " "
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))  # one field may list thousands of genes
    rows: Rows = {}
    comments: Rows = {}
    for number, line in lines.items():
        if plain_tabs and separator == "\t":
            fields = [re.sub(r'^\s*"(.*)"\s*$', lambda m: m[1].replace('""', '"'), f) for f in line.split("\t")]
        else:
            fields = next(csv.reader([line + "\n"], delimiter=separator, skipinitialspace=True))
        comment = COMMENT.match(line)
        if fields[-1].endswith("\n") and not comment:
            raise ValueError(f"{path} has a quotation mark that is still open on line {number}. Remove it.")
        if any(fields := [" ".join(field.split()) for field in fields]):
            (comments if comment else rows)[number] = fields
    return rows, comments
