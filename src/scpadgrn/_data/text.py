"""Delimited text, as people and spreadsheets save it."""

import csv
import io
import re
from os import PathLike
from pathlib import Path


def read_rows(path: str | PathLike) -> dict[int, list[str]]:
    """The stripped fields of each line that is not blank, by line number.

    The separator is whichever of tab (favoured), semicolon, comma and bar is on most lines, or else spaces.
    """
    try:
        text = Path(path).read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise ValueError(f"{path} is not UTF-8 text ({error.reason}). Unpack it, or save it as UTF-8.") from None
    sample = [
        re.sub('".*?"', "", line) for line in text.split("\n", 200)[:200] if line.strip() and not line.startswith("#")
    ]
    counts = {mark: sum(mark in line for line in sample) for mark in "\t;,|"}
    separator = max(counts, key=lambda mark: counts[mark] * (1.5 if mark == "\t" else 1))
    if 3 * counts[separator] < len(sample):
        separator = " "
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    rows = {}
    for row in reader:
        if "\n" in "".join(row):
            raise ValueError(f"{path} has a quotation mark that is still open on line {reader.line_num}. Remove it.")
        if any(fields := [" ".join(field.split()) for field in row]):
            rows[reader.line_num] = fields
    return rows
