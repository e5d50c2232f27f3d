"""The tables of the RDMA probes."""

from collections.abc import Iterator, Sequence

from nictune.harness.report import words
from nictune.harness.report.table import Cell, Table
from nictune.models.counters import Rise
from nictune.models.crosscheck import Crosscheck
from nictune.models.findings import Finding, family_key
from nictune.models.fit import Models
from nictune.models.series import Subject
from nictune.models.stats import Estimate
from nictune.models.table import COUNTERS, KNOBS, format_bytes
from nictune.models.together import Sharing

NOTHING = Cell("–")
MAX_RISES = 40
SMALL_BYTES = 1024  # below this, a rate is better told in requests
BY_KNOB = {
    "doorbell": (
        "Doorbell batches",
        "The gain is over one request in each doorbell. Below 1, batches cost this side speed.",
        ("doorbell_batch", "doorbell_gain"),
    ),
    "depth": ("Depth", "Requests in flight on each queue pair.", ("min_depth",)),
    "skew": (
        "Skew",
        "Requests go to random addresses within a range of the responder's memory.",
        ("min_range_bytes", "skew_loss"),
    ),
}
CARRIERS = ("dma_from_bytes", "dma_until_bytes", "dma_gain")
# Those that these tables show.
FINDINGS = (
    *(name for _, _, names in BY_KNOB.values() for name in names),
    *CARRIERS,
    *("beside_share", "opposite_total_gbps", "same_total_gbps", "crosscheck_ratio"),
)


def _heading(name: str) -> str:
    return words.FINDINGS[name][0].upper() + words.FINDINGS[name][1:]


def _estimate(estimate: Estimate | None, name: str, flags: Sequence[str] = ()) -> Cell:
    if not estimate:
        return NOTHING
    value, low, high = (
        words.quantity(number, name) for number in (estimate.value, estimate.low, estimate.high)
    )
    return Cell(value, f"{low} to {high}", flags)


def _finding(one: Finding | None) -> Cell:
    if not one:
        return NOTHING
    where = {
        "doorbell_gain": f"with {one.count('doorbell')}",
        "skew_loss": f"within {format_bytes(one.count('range'))}",
        "dma_gain": f"at {format_bytes(one.count('size'))}",
    }.get(one.name, "")
    return Cell(words.finding(one), words.join(words.interval(one), where), words.flags(one))


def _point(subject: Subject) -> list[str]:
    return [subject.path, subject.op, format_bytes(subject.count("size"))]


def _peaks(models: Models) -> Table:
    """One row for a family's two peaks where the same is known of both."""
    notes: dict[tuple[str, ...], list[str]] = {}
    for one in models.findings:
        if one.note and one.probe == "rdma":
            _, path, *kind = family_key(one)
            peaks = notes.setdefault((path, one.note, one.source), [])
            peaks.append(f"{' '.join(kind)} {words.metric(one.name.removeprefix('peak_'))}")
    rows = ((path, note, words.join(*own), source) for (path, note, source), own in notes.items())
    return Table("Whose limit is the peak?", "", ("Path", "Known", "Of", "Source"), rows)


def _knob(models: Models, probe: str) -> Table:
    title, intro, names = BY_KNOB[probe]
    rows: list[list[Cell | str]] = []
    for sweep in (sweep for sweep in models.sweeps if sweep.probe == probe):
        where = {"source": sweep.source, "probe": probe, "path": sweep.path, "op": sweep.op}
        found = (next(iter(models.find(n, **where | sweep.conditions)), None) for n in names)
        plateau = _estimate(sweep.plateau().estimate(), "mops")
        rows.append([*_point(sweep), *map(_finding, found), plateau, sweep.source])
    header = ("Path", "Operation", "Size", *map(_heading, names), "Best rate", "Source")
    return Table(title, intro, header, rows)


def _carriers(models: Models) -> Table:
    found = zip(*(models.find(name) for name in CARRIERS), strict=True)
    rows = ([own[0].op, *map(_finding, own), own[0].source] for own in found)
    intro = "The sizes at which the DMA engine moves the soc's data faster than RDMA from one core."
    header = ("Operation", *map(_heading, CARRIERS), "Source")
    return Table("RDMA against DMA", intro, header, rows)


def _rate(gbps: Estimate | None, size: int) -> Cell:
    if gbps and size < SMALL_BYTES:
        mops = (value / (size * 8e-3) for value in (gbps.value, gbps.low, gbps.high))
        return _estimate(Estimate.of(*mops), "mops")
    return _estimate(gbps, "gbps")


def _sharing_row(one: Sharing) -> list[Cell | str]:
    size = one.count("size")
    how = {"opposite": "opposite directions", "same": "same direction"}.get(one.directions, "")
    return [
        one.flow,
        Cell(str(one.conditions["beside"]), how),
        format_bytes(size),
        _rate(one.alone_gbps, size),
        _rate(one.beside_gbps, size),
        _estimate(one.share, "beside_share", words.flags(one)),
        _rate(one.total_gbps, size),
        one.source,
    ]


def _interference(models: Models) -> Table:
    ranked = sorted(models.sharing, key=lambda one: (one.count("size"), one.flow))
    header = ("Flow", "Beside", "Size", "Alone", "Together", "Share kept", "Both flows", "Source")
    intro = "Two flows that share one limit keep about half each. Independent flows keep all."
    return Table("Interference", intro, header, map(_sharing_row, ranked))


def _crosscheck_row(one: Crosscheck) -> list[Cell | str]:
    return [
        *_point(one),
        words.metric(one.metric) + " latency" * one.metric.endswith("_us"),
        *(words.quantity(value, one.metric) for value in (one.nictune, one.perftest)),
        _estimate(one.ratio, "crosscheck_ratio", words.flags(one)),
        str(one.pairs),
        one.source,
    ]


def _crosschecks(models: Models) -> Table:
    rows = map(_crosscheck_row, models.crosschecks)
    header = ("Path", "Operation", "Size", "Metric", "nictune", "perftest", "Ratio", "Pairs")
    intro = "The same points from both tools, in turns. The ratio is nictune's over perftest's."
    return Table("Cross-check with perftest", intro, (*header, "Source"), rows)


def all_tables(models: Models) -> Iterator[Table]:
    knobs = (_knob(models, probe) for probe in KNOBS)
    tables = _peaks(models), *knobs, _carriers(models), _interference(models), _crosschecks(models)
    return (table for table in tables if table.rows)


def _rise_row(rise: Rise) -> list[Cell | str]:
    chosen = ("clients", "threads", "qps", "depth", "doorbell", "range", "beside", "tool")
    stated = (f"{name} {rise.conditions[name]}" for name in chosen if name in rise.conditions)
    return [
        words.COUNTERS[rise.counter],
        words.number(rise.total),
        Cell(f"{rise.op} on {rise.path}", words.join(f"probe {rise.probe}", *stated)),
        words.sizes(rise.sizes[0], rise.sizes[-1]),
        str(rise.repeats),
        rise.source,
    ]


def _counter_summary(models: Models) -> str:
    if not models.counted:
        return "The devices have no counters of pause frames, ECN marks, retransmits or losses."
    risen = {rise.counter for rise in models.rises}
    groups = {
        "These rose": [name for name in models.counted if name in risen],
        "These never rose": [name for name in models.counted if name not in risen],
        "The devices do not count": [name for name in COUNTERS if name not in models.counted],
    }
    sentences = [
        f"{lead}: {words.join(*(words.COUNTERS[name] for name in names))}."
        for lead, names in groups.items()
        if names
    ]
    if len(models.rises) > MAX_RISES:
        sentences.append(f"The table has {MAX_RISES} of the rises, and models.json has all.")
    return " ".join(sentences)


def counters(models: Models) -> Table:
    """Each counter's largest rises, so that a flood of one does not hide another."""
    ranked = [
        (rank, rise)
        for name in models.counted
        for rank, rise in enumerate(
            sorted((r for r in models.rises if r.counter == name), key=lambda r: -r.total)
        )
    ]
    kept = [rise for _, rise in sorted(ranked, key=lambda pair: pair[0])[:MAX_RISES]]
    rows = map(_rise_row, sorted(kept, key=lambda rise: rise.counter))
    header = ("Counter", "Rise", "During", "Sizes", "Repeats", "Source")
    return Table("Network counters", _counter_summary(models), header, rows)
