"""Sections 2.2.3 and 2.2.4: memory, cores and accelerators, with Tables 2 and 3."""

from collections.abc import Iterator
from itertools import product

from nictune.harness.paper.evidence import Evidence
from nictune.harness.paper.experiment import Point, X
from nictune.harness.paper.ipipe import probing, traffic
from nictune.harness.paper.ipipe.cards import BLUEFIELD, CN2350, LABELS, STINGRAY
from nictune.harness.paper.ipipe.probing import NAME
from nictune.harness.paper.paper import Part, Reading
from nictune.harness.report import words
from nictune.harness.report.table import Cell, Table
from nictune.harness.sweeps.points import KIB, MIB, accel_point, memory_point, workload_point
from nictune.harness.testbed import Testbed
from nictune.models.table import short

MEMORY, ENGINES, WORK = "memory", "accelerators", "workloads"
LEVELS = ("L1", "L2", "L3", "DRAM")
DRAM_BYTES, SIMULATED_DRAM_BYTES = 256 * MIB, 1024 * MIB
# By card and node: a working set that each cache holds, and the paper's time for a load in ns.
LOADS = {
    (CN2350, "soc"): {"L1": (16 * KIB, 8.3), "L2": (2 * MIB, 55.8), "DRAM": (0, 115)},
    (BLUEFIELD, "soc"): {"L1": (16 * KIB, 5.0), "L2": (768 * KIB, 25.6), "DRAM": (0, 132)},
    (STINGRAY, "soc"): {"L1": (16 * KIB, 1.3), "L2": (8 * MIB, 25.1), "DRAM": (0, 85.3)},
    (CN2350, "host"): {
        **{"L1": (16 * KIB, 1.2), "L2": (256 * KIB, 6.0)},
        **{"L3": (16 * MIB, 22.4), "DRAM": (0, 62.2)},
    },
}
BATCHES = (1, 8, 32)
# By our accelerator: the paper's, and its time in us for each request of each batch.
ENGINES_US = {
    "aes_gcm": ("AES", (2.7, 1.0, 0.8)),
    "sha256": ("SHA-1", (3.5, 1.2, 0.9)),
    "deflate": ("ZIP", (190.9,)),
    "regex": ("DFA", (9.2, 7.5, 7.3)),
}
# The paper's times for a request, which include its echo.
ECHO_US = 1.87
WORKLOADS_US = {
    **{"sketch": 3.2, "cache": 3.7, "ranker": 34.0, "rate_limiter": 8.2, "firewall": 3.7},
    **{"router": 2.2, "load_balancer": 2.0, "packet_scheduler": 12.6, "classifier": 71.0},
    "replication": 1.9,
}


def points(card: str, testbed: Testbed) -> Iterator[Point]:
    dram_bytes = SIMULATED_DRAM_BYTES if testbed.simulated_card else DRAM_BYTES
    for role in ("soc", "host"):
        for level, (size, _) in LOADS.get((card, role), {}).items():
            task = probing.task(testbed, memory_point(role, size or dram_bytes))
            yield Point(MEMORY, role, level, task, judged=True)
    for op, (_, times_us) in ENGINES_US.items() if card == CN2350 else ():
        for batch in BATCHES[: len(times_us)]:
            point = accel_point(testbed, "accel", op, "device", size=KIB, batch=batch, depth=batch)
            yield Point(ENGINES, op, batch, probing.task(testbed, point), judged=True)
    for role, op in product(("soc", "host"), WORKLOADS_US) if card == CN2350 else ():
        task = probing.task(testbed, workload_point(testbed, role, op))
        yield Point(WORK, role, op, task, judged=False, sketches=True)


def _each_us(e: Evidence, group: str, series: str, x: X, card: str = CN2350) -> float | None:
    rate = e.curves(NAME, group, "mops", card).get(series, {}).get(x)
    return 1 / rate if rate else None


def _loads_over_papers(e: Evidence) -> list[float]:
    """A real testbed has only the first card."""
    return [
        1e3 / e.at(NAME, MEMORY, role, level, "mops", card) / stated_ns
        for (card, role), levels in LOADS.items()
        for level, (_, stated_ns) in levels.items()
        if card == CN2350 or e.simulated
    ]


def _engines_over_papers(e: Evidence) -> list[float]:
    """Of those that the card has."""
    return [
        1 / e.at(NAME, ENGINES, op, batch, "mops") / stated_us
        for op in e.curves(NAME, ENGINES, "mops") or ENGINES_US
        for batch, stated_us in zip(BATCHES, ENGINES_US[op][1], strict=False)
    ]


READINGS: dict[str, Reading] = {
    "ipipe.memory": _loads_over_papers,
    "ipipe.costs": _engines_over_papers,
}


def _beside_paper(found: float | None, stated: float) -> Cell:
    return Cell(short(found) if found else "–", f"paper: {stated:g}")


def _memory_rows(e: Evidence) -> Iterator[list[Cell | str]]:
    for (card, role), levels in LOADS.items():
        found = {level: _each_us(e, MEMORY, role, level, card) or 0 for level in levels}
        cells = {n: _beside_paper(1e3 * found[n], stated) for n, (_, stated) in levels.items()}
        if any(found.values()):
            yield [LABELS[card] if role == "soc" else "Host", *(cells.get(n, "") for n in LEVELS)]


def _engine_rows(e: Evidence) -> Iterator[list[Cell | str]]:
    for op in e.curves(NAME, ENGINES, "mops"):
        name, times_us = ENGINES_US[op]
        pairs = zip(BATCHES, times_us, strict=False)
        cells = [_beside_paper(_each_us(e, ENGINES, op, batch), us) for batch, us in pairs]
        yield [Cell(name, f"as {op}"), *cells, *[""] * (len(BATCHES) - len(cells))]


def _workload_rows(e: Evidence) -> Iterator[list[Cell | str]]:
    if not (echo_us := _each_us(e, traffic.CORES, traffic.label(KIB), 1)):
        return
    yield ["Echo", _beside_paper(echo_us, ECHO_US), "", ""]
    for op, stated_us in WORKLOADS_US.items():
        soc_us, host_us = (_each_us(e, WORK, role, op) for role in ("soc", "host"))
        yield [
            words.WORKLOADS[op],
            _beside_paper(soc_us and soc_us + echo_us, stated_us),
            _beside_paper(soc_us, round(stated_us - ECHO_US, 2)),
            short(host_us) if host_us else "–",
        ]


def _tables(e: Evidence) -> Iterator[Table]:
    intro = (
        "The cards are calibrated to these. A working set also hits the caches below its level, "
        "so some times come back a little short."
    )
    yield Table("Table 2: a load, in ns", intro, ("", *LEVELS), _memory_rows(e))
    intro = (
        "For 1 KB on the CN2350. None of these is calibrated: the kernels are nictune's own, and "
        "the paper gives none of the sizes of theirs. Only the time of an instruction and of a "
        "checksum come from this table. The echo follows Figure 2, which disagrees with it."
    )
    header: tuple[str, ...] = ("", "With its echo", "Without", "Without, on the host")
    yield Table("Table 3: a workload's request, in µs", intro, header, _workload_rows(e))
    intro = (
        "For 1 KB on the CN2350, which is calibrated to these. The probe has none of the paper's "
        "other seven units."
    )
    header = ("", *(f"In batches of {batch}" for batch in BATCHES))
    yield Table("Table 3: an accelerator's request, in µs", intro, header, _engine_rows(e))


PART = Part(readings=READINGS, tables=_tables)
