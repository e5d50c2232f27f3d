"""Reads YCSB's workload files, which are Java properties."""

import difflib
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from nictune.harness.errors import InputError
from nictune.harness.files import read_text

DISTRIBUTIONS = ("zipfian", "uniform", "hotspot")
MAX_RECORDS = 100_000_000
MIN_VALUE_BYTES, MAX_VALUE_BYTES = 16, 4096

# With the values that YCSB's CoreWorkload takes where a file has none.
_FOLLOWED = {
    "recordcount": "",
    "fieldcount": "10",
    "fieldlength": "100",
    "readproportion": "0.95",
    "updateproportion": "0.05",
    "requestdistribution": "uniform",
    "hotspotdatafraction": "0.2",
    "hotspotopnfraction": "0.8",
}
_ONLY_ZERO = ("insertproportion", "scanproportion", "readmodifywriteproportion", "insertstart")
_ONLY = {
    "workload": ("site.ycsb.workloads.CoreWorkload", "com.yahoo.ycsb.workloads.CoreWorkload"),
    "fieldlengthdistribution": ("constant",),
    "readallfields": ("true",),
    "insertorder": ("hashed",),
}
# These steer YCSB's own client, or operations that are refused anyway.
_IGNORED = re.compile(
    r"operationcount|maxexecutiontime|threadcount|table|dataintegrity|writeallfields|exporter"
    r"|exportfile|\w*scan\w+|(measurement|histogram|hdrhistogram|timeseries|status)[\w.]*"
)
_PROPERTY = re.compile(r"([^\s=:]*)\s*[=:]?\s*(.*)")


@dataclass(frozen=True)
class Ycsb:
    """The defaults are the off-path paper's YCSB C, but for the records, which it does not give."""

    records: int = 100_000
    value_bytes: int = 64
    update_share: float = 0
    distribution: str = "zipfian"
    hot_records_share: float = 0.2  # these two are a hotspot's
    hot_requests_share: float = 0.8


def _logical_lines(text: str) -> Iterator[tuple[int, str]]:
    """Without comments, and joined where a backslash continues one."""
    held = ""
    for number, line in enumerate([*text.splitlines(), ""], 1):
        line = line.strip()
        if not held and line.startswith(("#", "!")):
            continue
        if line.endswith("\\"):
            held += line[:-1]
        elif whole := held + line:
            held = ""
            yield number, whole


class _Properties:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.values = dict(_FOLLOWED)
        self.lines: dict[str, int] = {}
        # As in Java, the last of a name counts.
        for number, line in _logical_lines(read_text(path)):
            name, value = _PROPERTY.findall(line)[0]
            self.values[name], self.lines[name] = value, number

    def refuse(self, name: str, why: str) -> InputError:
        place = f"{self.path}, line {self.lines[name]}" if name in self.lines else self.path
        return InputError(f"{place}: {name[:60]}={self.values[name][:60]} {why}")

    def count(self, name: str, most: int) -> int:
        text = self.values[name]
        if not re.fullmatch(r"\+?[0-9]{1,18}", text) or not 1 <= int(text) <= most:
            raise self.refuse(name, f"must be a whole number from 1 to {most}, in digits alone")
        return int(text)

    def number(self, name: str, most: float = math.inf) -> float:
        text = self.values[name]
        is_plain = re.fullmatch(r"\+?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?", text)
        if not is_plain or float(text) > min(most, 1e18):
            limit = f"from 0 to {most:g}" if most < math.inf else "from 0 up"
            raise self.refuse(name, f"must be a number {limit}, such as 0.5")
        return float(text)

    def insist_on(self, name: str, allowed: tuple[str, ...]) -> str:
        value = self.values[name].lower()
        if value not in map(str.lower, allowed):
            raise self.refuse(name, f"is not supported; use {' or '.join(allowed)}")
        return value


def _refuse_unsupported(properties: _Properties) -> None:
    for name in properties.lines:
        if name in _ONLY_ZERO:
            if properties.number(name):
                raise properties.refuse(name, "is not supported; it must be 0")
        elif name in _ONLY:
            properties.insist_on(name, _ONLY[name])
        elif name not in _FOLLOWED and not _IGNORED.fullmatch(name):
            near = difflib.get_close_matches(
                name.lower()[:60], [*_FOLLOWED, *_ONLY_ZERO, *_ONLY], 1
            )
            hint = f"; the nearest is {near[0]}" if near else ""
            raise properties.refuse(name, f"is not a supported property{hint}")


def _value_bytes(properties: _Properties) -> int:
    count, length = (properties.count(n, MAX_VALUE_BYTES) for n in ("fieldcount", "fieldlength"))
    if not MIN_VALUE_BYTES <= count * length <= MAX_VALUE_BYTES:
        raise properties.refuse(
            "fieldlength",
            f"and fieldcount={count} make records of {count * length} B, "
            f"and rkvs takes {MIN_VALUE_BYTES} to {MAX_VALUE_BYTES} B",
        )
    return count * length


def read_ycsb(path: Path) -> Ycsb:
    properties = _Properties(path)
    _refuse_unsupported(properties)
    if "recordcount" not in properties.lines:
        raise InputError(f"{path} has no recordcount, which a YCSB workload needs")
    reads, updates = (properties.number(f"{kind}proportion") for kind in ("read", "update"))
    if not reads + updates:
        raise properties.refuse("readproportion", "and updateproportion=0 leave nothing to do")
    return Ycsb(
        records=properties.count("recordcount", MAX_RECORDS),
        value_bytes=_value_bytes(properties),
        update_share=updates / (reads + updates),
        distribution=properties.insist_on("requestdistribution", DISTRIBUTIONS),
        hot_records_share=properties.number("hotspotdatafraction", 1),
        hot_requests_share=properties.number("hotspotopnfraction", 1),
    )
