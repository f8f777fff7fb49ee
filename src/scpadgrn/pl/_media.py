"""A finished animation or page."""

from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path


@dataclass(frozen=True)
class Media:
    """What :func:`animate` and :func:`explore` return. A notebook shows it inline."""

    suffix: str
    """The file's type: ``".gif"`` or ``".html"``."""
    content: bytes = field(repr=False)
    """The whole file."""
    inline: str = field(repr=False)
    """HTML that embeds it."""

    def save(self, path: str | PathLike) -> None:
        """Write the file."""
        if Path(path).suffix.lower() != self.suffix:
            raise ValueError(f"This is a {self.suffix} file, but the path is {str(path)!r}. End it with {self.suffix}.")
        Path(path).write_bytes(self.content)

    def _repr_html_(self) -> str:
        return self.inline
