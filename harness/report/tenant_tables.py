"""Sharing the card: where its accelerators queue, and what leaks between tenants."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from nictune.harness.report import words
from nictune.harness.report.table import Cell, Table
from nictune.models import queueing
from nictune.models.findings import Finding
from nictune.models.fit import Models
from nictune.models.isolation import Interference
from nictune.models.table import format_bytes

KEPT = 0.95
ANTAGONISTS = {
    "core-hog": "Core hog",
    "large-packets": "Large packets",
    "cache-thrasher": "Cache thrasher",
    "accelerator-hog": "Accelerator hog",
    "all": "All four",
}


def _percent(ratio: float | None) -> str:
    return "no answer" if ratio is None else words.quantity(ratio, "_share")


def _cell(one: Interference) -> Cell:
    leaks = one.isolated is not None and one.isolated < KEPT
    return Cell(_percent(one.isolated), f"{_percent(one.unisolated)} without", ["leaks"] * leaks)


def interference_tables(cells: Sequence[Interference], source: str) -> Iterator[Table]:
    if not cells:
        return
    columns = list(dict.fromkeys(one.antagonist for one in cells))
    by_victim: dict[str, dict[str, Interference]] = defaultdict(dict)
    for one in cells:
        by_victim[one.victim][one.antagonist] = one
    intro = (
        "A victim's rate beside each antagonist, with isolation and without the mechanism that "
        "stands against that antagonist. 100 % is its share: what it gets beside its own twin. "
        f"It gets more where it can borrow, and below {_percent(KEPT)} the resource leaks."
    )
    if any(one.shared_cores for one in cells):
        intro += (
            " Here the tenants' cores took turns on the same CPUs, which leaks into every cell."
        )
    rows = (
        [victim, words.quantity(next(iter(own.values())).share_mops, "mops")]
        + [_cell(own[name]) if name in own else Cell("–") for name in columns]
        for victim, own in by_victim.items()
    )
    header = ("Victim", "Its share", *(ANTAGONISTS.get(name, name) for name in columns))
    yield Table(f"What leaks between tenants ({source})", intro, header, rows)


def queueing_tables(models: Models) -> Iterator[Table]:
    found: dict[tuple[str, int, str], dict[str, Finding]] = defaultdict(dict)
    for one in models.findings:
        if one.name in queueing.FINDINGS:
            found[one.op, one.count("size"), one.source][one.name] = one
    rows = [
        [op, format_bytes(size)]
        + [
            Cell(words.finding(own[name]), words.interval(own[name]), words.flags(own[name]))
            if name in own
            else Cell("–")
            for name in queueing.FINDINGS
        ]
        + [source]
        for (op, size, source), own in sorted(found.items())
    ]
    if rows:
        intro = "Requests arrive evenly, at shares of the peak rate. Tenants are held to the knee."
        header = ("Accelerator", "Size", "Idle latency", "No queue up to", "Overloaded", "Source")
        yield Table("Where the accelerators start to queue", intro, header, rows)
