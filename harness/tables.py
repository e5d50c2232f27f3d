"""measurements.csv and trials.csv."""

from __future__ import annotations

import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from nictune.harness.errors import InputError
from nictune.harness.files import MAX_FILE_BYTES, read_text, write_atomically
from nictune.harness.sheet import MAX_CELLS, MAX_LINES, Sheet, as_text, read_sheet
from nictune.models import table, trials
from nictune.models.lazy import pd
from nictune.models.settings import format_value

MAX_VALUE = 1e15
MIN_VALUE = 1e-15
MAX_CURVES = 4000
WORDS = (
    *("source", "probe", "path", "op", "metric", "engine", "driver", "mode", "fingerprint"),
    *("direction", "connection", "link", "memory", "variant", table.ORIGIN),
)


def write_table(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> None:
    text = io.StringIO()
    writer = csv.DictWriter(text, columns, extrasaction="ignore", lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    write_atomically(path, text.getvalue())


def _lower(column: pd.Series[str]) -> pd.Series[Any]:
    return column.str.lower().astype("category")


def _typed(sheet: Sheet, names: Sequence[str], whole: list[str]) -> pd.DataFrame:
    """`names` are the columns of fixed words, in which letter case does not count."""
    rows = sheet.cells.assign(
        **{name: _lower(sheet.cells[name]) for name in names if name in sheet.cells}
    )
    sheet.refuse(
        ~rows["source"].isin(table.SOURCES), "source", f"is not one of {', '.join(table.SOURCES)}"
    )
    sheet.refuse(rows["metric"] == "", "metric", "is not a name")
    numbers = sheet.numbers(["value"], whole)
    values = numbers["value"]
    sheet.refuse(
        (values > MAX_VALUE) | ((values > 0) & (values < MIN_VALUE)), "value", "is out of range"
    )
    return rows.assign(value=values, **{name: numbers[name].astype(int) for name in whole})


def typed_measurements(sheet: Sheet) -> pd.DataFrame:
    if sheet.cells.empty:
        raise InputError(f"{sheet.path} has no measurements")
    whole = [name for name in ("size", "batch", "threads", "rep") if name in sheet.cells]
    rows = _typed(sheet, WORDS, whole)
    sheet.refuse(rows["op"] == "", "op", "is not a name")
    for column in ("size", "batch", "threads"):
        sheet.refuse(rows[column] == 0, column, "must be at least 1")
    return rows


def check_extent(path: Path, rows: pd.DataFrame) -> None:
    """A column that differs in every row, such as a time, would make each row a curve."""
    columns = table.dimensions(rows)
    # No curve is fitted to a counter, so those of one series count as one.
    is_counter = rows["metric"].isin(table.COUNTERS)
    curves = rows[~is_counter].groupby([*columns, "metric"], observed=True).ngroups
    curves += rows[is_counter].groupby(columns, observed=True).ngroups
    if curves > MAX_CURVES:
        widest = max([*columns, "metric"], key=lambda column: rows[column].nunique())
        raise InputError(
            f"{path}: {curves:,} combinations of conditions and metric are over the limit of "
            f"{MAX_CURVES:,}; the column {widest} alone has {rows[widest].nunique():,} values"
        )
    if len(rows) >= MAX_LINES or rows.size > MAX_CELLS:
        raise InputError(
            f"{path} would be over the limit of {MAX_LINES:,} lines or {MAX_CELLS:,} cells"
        )


def read_measurements(path: Path) -> pd.DataFrame:
    rows = typed_measurements(read_sheet(path, read_text(path), table.COLUMNS))
    check_extent(path, rows)
    return rows


def write_measurements(path: Path, rows: pd.DataFrame) -> None:
    rows = rows[[*table.COLUMNS, *(c for c in rows.columns if c not in table.COLUMNS)]]
    words = rows.select_dtypes("category")
    rows = pd.DataFrame({c: rows[c].map(as_text) if c in words else rows[c] for c in rows.columns})
    content = rows.rename(columns=as_text).to_csv(index=False, lineterminator="\n").encode()
    if len(content) > MAX_FILE_BYTES:
        raise InputError(f"{path} would be over the limit of {MAX_FILE_BYTES >> 20} MiB")
    write_atomically(path, content)


def read_trials(path: Path) -> pd.DataFrame:
    sheet = read_sheet(path, read_text(path), trials.COLUMNS)
    words = ("source", "app", "workload", "setting", "candidate", "metric")
    rows = _typed(sheet, words, ["rep"])
    counted = ~rows["candidate"].isin(["never", ""])
    is_time = rows["setting"].astype(str).str.contains("_us")
    times = Sheet(path, sheet.separator, sheet.cells[counted & is_time]).numbers(["candidate"], [])
    counts = Sheet(path, sheet.separator, sheet.cells[counted & ~is_time]).numbers(
        [], ["candidate"]
    )
    numbers = pd.concat([times["candidate"], counts["candidate"]])
    spelled = numbers.map(format_value).reindex(rows.index)
    return rows.assign(candidate=spelled.where(counted, rows["candidate"].astype(str)))
