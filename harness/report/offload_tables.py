"""Which kinds of work are worth offloading."""

from collections import defaultdict
from collections.abc import Iterator

from nictune.harness.report import words
from nictune.harness.report.table import Cell, Table
from nictune.models.findings import Finding
from nictune.models.fit import Models
from nictune.models.offloading import PROBE, nearest_size
from nictune.models.table import format_bytes

TITLE = "What is worth offloading"
COLUMNS = {
    ("host", "work_us"): "On a host core",
    ("soc", "work_us"): "On a soc core",
    ("soc", "slowdown_ratio"): "Slower by",
    ("soc", "replaced_cores"): "Host cores replaced",
    ("soc", "replaced_fed_cores"): "The same, fed by the network",
    ("soc", "peak_rate_ratio"): "Fits at the peak packet rate",
}
SIMULATED = (
    "Simulated times are each kernel's own estimate of its instructions and loads, priced by the "
    "card."
)

Kind = dict[tuple[str, str], Finding]  # by column


def _fits(one: Finding) -> Cell:
    if (one.low or 0) >= 1:
        return Cell("yes", flags=words.flags(one))
    if one.lower_bound or (one.high or 0) >= 1:
        return Cell("cannot tell", flags=words.flags(one))
    return Cell("no", f"{words.quantity(one.value or 0, '_share')} of it", words.flags(one))


def _cell(one: Finding | None) -> Cell:
    if not one:
        return Cell("–")
    if one.name == "peak_rate_ratio":
        return _fits(one)
    return Cell(words.finding(one), words.interval(one))


def _rank(kind: Kind) -> tuple[bool, float]:
    one = kind.get(("soc", "slowdown_ratio")) or next(iter(kind.values()))
    return one.name != "slowdown_ratio", one.value or 0


def _intro(models: Models, first: Kind) -> str:
    any_one = next(iter(first.values()))
    parts = [f"One core's time for a request of {format_bytes(any_one.count('size'))}."]
    if soc := first.get(("soc", "replaced_cores")):
        parts.append(
            "The kinds that lose least on the soc come first. Host cores replaced is what all "
            f"the soc's cores ({soc.count('cores')}) do if each is as fast as one alone."
        )
    headroom = nearest_size(models.findings, "headroom_us", any_one)
    forwarding = nearest_size(models.findings, "forwarding_us", any_one)
    if soc and headroom and forwarding:
        parts.append(
            f"Fed by the network, they also forward each request, for {words.finding(forwarding)} "
            f"as measured at {format_bytes(headroom.count('size'))}, and get no more than the peak "
            "packet rate, at which their headroom for a packet is "
            f"{words.finding(headroom)}. The forwarding that the host is spared is not counted."
        )
    return " ".join(parts + [SIMULATED] * (any_one.source == "simulated"))


def offload_tables(models: Models) -> Iterator[Table]:
    by_source: dict[str, dict[str, Kind]] = defaultdict(lambda: defaultdict(dict))
    for one in models.findings:
        if one.probe == PROBE and (one.path, one.name) in COLUMNS:
            by_source[one.source][one.op][one.path, one.name] = one
    for source, kinds in by_source.items():
        ranked = sorted(kinds, key=lambda op: _rank(kinds[op]))
        columns = [column for column in COLUMNS if any(column in own for own in kinds.values())]
        yield Table(
            f"{TITLE if len(columns) > 1 else 'What each kind of work costs'} ({source})",
            _intro(models, kinds[ranked[0]]),
            ("Work", *(COLUMNS[column] for column in columns)),
            (
                [words.WORKLOADS.get(op, op), *(_cell(kinds[op].get(c)) for c in columns)]
                for op in ranked
            ),
        )
