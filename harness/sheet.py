"""Reads a CSV file as people and spreadsheets save it."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Collection
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from nictune.harness.errors import InputError
from nictune.models.lazy import pd

SEPARATORS = ",;\t|"
MAX_TITLE_LINES = 50
MAX_COLUMNS = 100
MAX_LINES = 2_000_000
MAX_CELLS = 40_000_000
SPARE_COLUMNS = 4  # for separators that trail a row

# A spreadsheet would run such a cell as a formula. Written after an apostrophe, it stays text.
FORMULA = r"(?=[=+@]|-(?![\d.]+$))"


def _name(cell: str) -> str:
    return re.sub(r"[\s-]+", "_", _untext(cell.strip()).lower())


def as_text(cell: str) -> str:
    """What to write so that a spreadsheet shows the cell as it is. read_sheet() undoes it."""
    return re.sub(f"^{FORMULA}", "'", cell)


def find_header(text: str, required: Collection[str]) -> tuple[int, int, str, list[str]] | None:
    """The header's line number, offset, separator and names."""
    offset = 0
    for number, line in enumerate(
        islice(io.StringIO(text[:200_000], newline=""), MAX_TITLE_LINES), 1
    ):
        for separator in SEPARATORS:
            cells = next(
                csv.reader([line[:20_000]], delimiter=separator, skipinitialspace=True), []
            )
            names = [_name(cell) for cell in cells]
            if set(required) <= set(names):
                return number, offset, separator, names
        offset += len(line)
    return None


def _grouped(mark: str, decimal: str) -> str:
    return rf"[1-9]\d{{0,2}}(?:{re.escape(mark)}\d{{3}})+(?:{re.escape(decimal)}\d*)?"


def _parse(cells: pd.Series[str], decimal: str) -> pd.Series[float]:
    """NaN for what is no number when `decimal` is the decimal mark."""
    other = "," if decimal == "." else "."
    grouped = cells.str.fullmatch(_grouped(other, decimal))
    cells = cells.where(~grouped, cells.str.replace(other, "", regex=False))
    cells = cells.where(~cells.str.contains(other, regex=False), "")
    return pd.to_numeric(cells.str.replace(",", ".", regex=False), errors="coerce").astype(float)


@dataclass
class Sheet:
    """Cells as stripped text, indexed by line number. Rows with no content are gone."""

    path: Path
    separator: str
    cells: pd.DataFrame

    def refuse(self, wrong: pd.Series[bool], column: str, why: str) -> None:
        """Raises for the first row that is `wrong`."""
        if wrong.any():
            line = wrong.idxmax()
            cell = str(self.cells[column][wrong].iloc[0])
            shown = f"{cell[:40]!r} " if cell else "is empty, which "
            raise InputError(f"{self.path}, line {line}: {column} {shown}{why}")

    def fill(self, column: str, value: str) -> None:
        """Gives the value to every row that has none in that column."""
        cells = self.cells.get(column, pd.Series("", self.cells.index))
        self.cells[column] = cells.astype(object).replace("", value).astype("category")

    def _plain_numbers(self, columns: list[str]) -> dict[str, pd.Series[float]] | None:
        """The usual case, and much the fastest."""
        if self.separator != ",":
            return None
        try:
            return {column: self.cells[column].astype(str).astype(float) for column in columns}
        except ValueError:
            return None

    def _localized_numbers(
        self, columns: list[str], whole: Collection[str]
    ) -> dict[str, pd.Series[float]]:
        """The decimal mark is the one with which more of the file makes sense."""
        spaced = r"(?<=\d)[\s'\u2019](?=\d{3}(?:\D|$))"
        texts = {c: self.cells[c].astype(str).str.replace(spaced, "", regex=True) for c in columns}
        readings = [{c: _parse(texts[c], decimal) for c in columns} for decimal in ".,"]
        faults = [
            sum(int((n.isna() | ((n % 1 != 0) & (c in whole))).sum()) for c, n in reading.items())
            for reading in readings
        ]
        if faults[0] == faults[1] == 0:
            for column in columns:
                differs = readings[0][column] != readings[1][column]
                if self.separator == ",":
                    differs &= texts[column].str.contains(",")
                why = "could have a decimal mark or a thousands separator; write it another way"
                self.refuse(differs, column, why)
        return readings[faults[1] < faults[0]]

    def numbers(self, real: list[str], whole: list[str]) -> dict[str, pd.Series[float]]:
        columns = real + whole
        found = self._plain_numbers(columns) or self._localized_numbers(columns, whole)
        for column, values in found.items():
            self.refuse(~pd.Series(np.isfinite(values), values.index), column, "is not a number")
            self.refuse(values < 0, column, "is negative")
            if column in whole:
                self.refuse((values % 1 != 0) | (values > 2**53), column, "is not a whole number")
        return found


def _untext(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and re.match(FORMULA, cell[1:]) else cell


def _tidy(column: pd.Series[str]) -> pd.Series[str]:
    """Strips each distinct cell once, however many rows have it."""
    codes, distinct = pd.factorize(column.fillna(""))
    stripped = pd.Categorical([_untext(cell.strip()) for cell in distinct])
    return pd.Series(stripped.take(codes), column.index)


def read_sheet(path: Path, text: str, required: Collection[str]) -> Sheet:
    header = find_header(text, required)
    if header is None:
        raise InputError(f"{path} has no header line with the columns {', '.join(required)}")
    line, offset, separator, names = header
    if len(names) > MAX_COLUMNS:
        raise InputError(f"{path} has more than {MAX_COLUMNS} columns")
    lines = max(text.count("\n"), text.count("\r"))
    if lines > MAX_LINES or lines * len(names) > MAX_CELLS:
        raise InputError(f"{path} is over the limit of {MAX_LINES:,} lines or {MAX_CELLS:,} cells")
    if repeated := [name for name in names if name and names.count(name) > 1]:
        raise InputError(f"{path} has the column {repeated[0]} twice")
    try:
        raw = pd.read_csv(
            io.BytesIO(b"\n" * (line - 1) + text[offset:].encode()),
            sep=separator,
            names=range(len(names) + SPARE_COLUMNS),
            dtype=object,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except pd.errors.ParserError as error:
        raise InputError(f"{path}: {str(error).split('error: ')[-1].strip()}") from None
    raw.index += 1
    cells = pd.DataFrame({index: _tidy(raw[index].iloc[line:]) for index in raw.columns})
    cells = cells[(cells != "").any(axis=1)]
    for index in cells.columns:
        is_named = int(index) < len(names) and names[int(index)]
        if not is_named and (stray := cells[index] != "").any():
            raise InputError(
                f"{path}, line {stray.idxmax()}: field {int(index) + 1} has no name in the header"
            )
    named = {name: cells[index] for index, name in enumerate(names) if name}
    return Sheet(path, separator, pd.DataFrame(named))
