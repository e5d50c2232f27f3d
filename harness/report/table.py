"""A table in words, which the HTML and the Markdown report both lay out."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from nictune.harness.report import words

MAX_SHORT_CHARACTERS = 20


@dataclass(frozen=True)
class Cell:
    text: str
    detail: str = ""
    flags: Sequence[str] = ()

    @property
    def is_short(self) -> bool:
        """Enough so to keep on one line, as "client-host" should be."""
        return (
            len(self.text) <= MAX_SHORT_CHARACTERS and len(self.detail) <= 2 * MAX_SHORT_CHARACTERS
        )

    def in_one_line(self) -> str:
        details = words.join(self.detail, *self.flags)
        return f"{self.text} ({details})" if details else self.text


class Table:
    def __init__(
        self, title: str, intro: str, header: Sequence[str], rows: Iterable[Sequence[Cell | str]]
    ):
        self.title, self.intro, self.header = title, intro, header
        self.rows = [[c if isinstance(c, Cell) else Cell(c) for c in row] for row in rows]
