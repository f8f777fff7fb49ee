"""The package's logger and progress bar."""

import logging
from collections.abc import Iterable
from typing import TypeVar

from tqdm import tqdm

T = TypeVar("T")

logger = logging.getLogger("scpadgrn")


def progress(items: Iterable[T], description: str, total: int | None = None) -> Iterable[T]:
    """Show a bar once the work has taken two seconds; a log level of ERROR or above hides it."""
    quiet = not logger.isEnabledFor(logging.WARNING)
    return tqdm(items, description, total, delay=2, leave=False, disable=quiet)
