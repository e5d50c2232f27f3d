"""The columns of measurements.csv, and ways to slice it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from nictune.models.lazy import pd
from nictune.models.stats import Floats

COLUMNS = ("source", "probe", "path", "op", "size", "batch", "threads", "rep", "metric", "value")
NUMBERS = ("size", "batch", "threads", "rep", "value")
SOURCES = ("hardware", "software", "simulated", "imported")
RATES = ("mops", "gbps")

# Conditions that describe a measurement, but that nobody chose.
BOOKKEEPING = ("driver", "shared_cores", "fingerprint")

# Which imported table a row came from. Rows that differ only in this are repeats.
ORIGIN = "origin"
PACKET_COUNT = "pcie_packets"
# How much a counter of trouble on the network rose during one repeat.
COUNTERS = ("pause_frames", "ecn_marks", "retransmits", "lost")
# The probes that sweep a knob at one size, and the column that holds it.
KNOBS = {"doorbell": "doorbell", "depth": "depth", "skew": "range"}
PATHS = ("client-host", "client-soc", "host-soc", "soc-host")

Conditions = dict[str, int | float | str]


def condition_value(cell: Any) -> int | float | str:
    whole = re.fullmatch(r"(\d{1,18})(?:[.,]0{1,2})?", str(cell), re.ASCII)
    return int(whole[1]) if whole else str(cell)


def is_modelled(metric: str) -> bool:
    return metric.endswith("_us") or metric in (*RATES, PACKET_COUNT, *COUNTERS)


def dimensions(rows: pd.DataFrame) -> list[str]:
    """The columns that tell series apart."""
    return [c for c in rows.columns if c not in ("size", "rep", "metric", "value", ORIGIN)]


def partition(
    rows: pd.DataFrame, varying: Sequence[str]
) -> Iterator[tuple[Conditions, pd.DataFrame]]:
    """Rows that are alike in all but `varying`, repeat, metric and value, in a stable order."""
    keys = [column for column in (*dimensions(rows), "size") if column not in varying]
    groups = [
        ({k: condition_value(v) for k, v in zip(keys, values, strict=True) if v != ""}, group)
        for values, group in rows.groupby(keys, observed=True, sort=False)
    ]
    yield from sorted(groups, key=lambda pair: [f"{v:>20}" for v in pair[0].values()])


def repeats_by(rows: pd.DataFrame, column: str, metric: str) -> tuple[Floats, list[Floats]]:
    """The rising values of a numeric column, and the metric's repeats at each."""
    rows = rows[(rows["metric"] == metric) & (rows["value"] > 0)]
    places = pd.to_numeric(rows[column].astype(str), errors="coerce").to_numpy(dtype=float)
    unique = np.unique(places[np.isfinite(places)])
    return unique, [rows["value"].to_numpy(dtype=float)[places == place] for place in unique]


def describe(conditions: Mapping[str, int | float | str]) -> str:
    return ", ".join(f"{k} {v}" for k, v in conditions.items() if k not in BOOKKEEPING)


def short(value: float) -> str:
    """Three digits, and no exponent for thousands."""
    return f"{float(f'{value:.3g}'):g}"


def format_bytes(size: float) -> str:
    for unit, scale in (("GiB", 2**30), ("MiB", 2**20), ("KiB", 2**10)):
        is_round = size % (scale // 2) == 0
        if size >= scale and (is_round or size >= 10 * scale or unit != "KiB"):
            return f"{size / scale:.4g} {unit}"
    return f"{size:.0f} B"
