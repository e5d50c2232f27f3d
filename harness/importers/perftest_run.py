"""One perftest run, from its text or its JSON, as measurements."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from nictune.harness.errors import InputError
from nictune.harness.importers.result import Defaults
from nictune.models.lazy import pd

GBPS_PER_MIB_S = 2**20 * 8 / 1e9
HALF_ROUND_TRIP_OPS = ("write", "send")
RATE_TOLERANCE = 0.1
MAX_SIZE_BYTES = 2**40

LATENCIES = {
    "t_min": "latency_min_us",
    "t_max": "latency_max_us",
    "t_typical": "latency_p50_us",
    "t_avg": "latency_mean_us",
    "percentile_99": "latency_p99_us",
    "percentile_99.9": "latency_p999_us",
}

TITLE = re.compile(
    r"(?P<verb>rdma[_ ]write|rdma[_ ]read|send|atomic)"
    r"(?P<more>(?:[_ ]+(?:imm|cmp_and_swap|fetch_and_add|bidirectional|post[_ ]list|multicast))*)"
    r"[_ ]+(?:bw|latency)(?P<last>(?:[_ ]+(?:forwarding|multicast))*)[_ ]+test\b",
    re.IGNORECASE,
)
VARIANTS = ("imm", "cmp_and_swap", "fetch_and_add", "multicast", "forwarding")

# The banner's settings that decide what a row measures, by their dimension.
SETTINGS = {
    "number of qps": "qps",
    "tx depth": "depth",
    "post list": "batch",
    "mtu": "mtu",
    "max inline data": "inline",
    "outstand reads": "outstanding",
    "connection type": "connection",
    "link type": "link",
    "device": "device",
    "dual port": "dual_port",
}
COUNTS = ("qps", "depth", "batch", "mtu", "inline", "outstanding")


@dataclass
class Banner:
    title: str = ""
    settings: dict[str, str] = field(default_factory=dict)  # by dimension
    gpu_memory: bool = False

    def set(self, name: str, value: str) -> None:
        dimension = SETTINGS.get(re.sub(r"[\W_]+", " ", name.lower()).strip())
        if dimension in COUNTS:
            digits = re.match(r"\d{1,9}", value)
            value = str(int(digits[0])) if digits else ""
        if dimension and value:
            self.settings[dimension] = value if dimension == "device" else value.lower()

    def is_unlike(self, other: Banner) -> bool:
        """Of another run, and not just its other end. A server's banner has no depth."""
        own, theirs = self.conditions(), other.conditions()
        return own != theirs if "depth" in own and "depth" in theirs else self.title != other.title

    def _title_conditions(self) -> dict[str, str]:
        match = TITLE.search(self.title)
        if not match:
            return {}
        words = (match["more"] + match["last"]).lower()
        return {
            "op": re.sub("rdma.", "", match["verb"].lower()),
            "direction": "both" if "bidirectional" in words else "",
            "variant": "+".join(name for name in VARIANTS if name in words),
        }

    def conditions(self) -> dict[str, str]:
        found = self.settings | self._title_conditions()
        if found.pop("dual_port", "off") == "on":
            found["ports"] = "2"
        return found | {"memory": "gpu" if self.gpu_memory else ""}


@dataclass
class Table:
    banner: Banner
    line: int
    unit_gbps: float | None = None  # of the bandwidth column; None where nothing states it
    side: str = ""  # `local` or `remote`, for one direction of a bidirectional run
    rows: list[tuple[int, dict[str, float]]] = field(default_factory=list)  # with line numbers


def _unit_gbps(table: Table, size: float, cells: dict[str, float]) -> float | None:
    """The unit under which bandwidth is size times rate, or None for a row that contradicts it."""
    if "msgrate" not in cells:
        return table.unit_gbps
    expected_gbps = cells["msgrate"] * size * 8e-3
    for unit in [table.unit_gbps] if table.unit_gbps else [1, GBPS_PER_MIB_S]:
        rounding_gbps = 0.006 * unit + 6e-7 * size * 8e-3
        error_gbps = abs(cells["bw_average"] * unit - expected_gbps)
        if error_gbps <= RATE_TOLERANCE * expected_gbps + rounding_gbps:
            return unit
    return None


def _metrics(table: Table, op: str, cells: dict[str, float]) -> dict[str, float] | None:
    size = cells.get("bytes", 0)
    if (
        not 1 <= size <= MAX_SIZE_BYTES
        or size % 1
        or not all(0 <= v < 1e15 for v in cells.values())
    ):
        return None
    if "bw_average" in cells:
        unit = _unit_gbps(table, size, cells)
        if unit is None:
            return None
        return {"gbps": cells["bw_average"] * unit, "mops": cells.get("msgrate", 0)}
    factor = 2 if op in HALF_ROUND_TRIP_OPS else 1
    return {metric: cells[name] * factor for name, metric in LATENCIES.items() if name in cells}


def _conditions(table: Table, defaults: Defaults, name: str) -> dict[str, str]:
    conditions = table.banner.conditions()
    if op := conditions.get("op") or defaults.op:
        conditions["op"] = op
    else:
        raise InputError(
            f"{name}, line {table.line}: no banner names this table's verb; "
            "give --op read, write, send or atomic"
        )
    if table.side:
        conditions["direction"] = table.side
    if not any("bw_average" in cells for _, cells in table.rows):
        conditions["depth"] = "1"
    return {"source": "imported", "probe": "perftest", "path": defaults.path, **conditions}


def measurements(table: Table, defaults: Defaults, name: str) -> tuple[pd.DataFrame, list[int]]:
    """The rows, and the lines that make no sense. A 0 is perftest's "too small to print"."""
    conditions = _conditions(table, defaults, name)
    rows: list[tuple[int, str, float]] = []
    damaged = []
    for line, cells in table.rows:
        metrics = _metrics(table, conditions["op"], cells)
        if not (metrics and any(metrics.values())):
            damaged.append(line)
            continue
        rows += [(int(cells["bytes"]), m, float(f"{v:.10g}")) for m, v in metrics.items() if v > 0]
    fixed = conditions | {"batch": int(conditions.get("batch", 1))}
    columns = ["size", "metric", "value", *fixed]
    return pd.DataFrame([(*row, *fixed.values()) for row in rows], columns=columns), damaged
