"""A report's first screen: five questions, each answered in a few sentences."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from nictune.harness import folder, workloads
from nictune.harness.report import words
from nictune.harness.report.content import PATH_FINDINGS, Content
from nictune.models.findings import Finding, family_key
from nictune.models.settings import ACCELERATORS, format_value
from nictune.models.table import format_bytes
from nictune.models.verification import Check

NAMED = 3  # of a longer list, so that all five answers fit on a phone's screen
REGIONS = {"From the network": ("client-",), "Between host and soc": ("host-soc", "soc-host")}


@dataclass(frozen=True)
class Answer:
    question: str
    sentences: list[str]
    anchor: str  # of the section with the details


def _some(names: Sequence[str]) -> str:
    more = [f"and {len(names) - NAMED} more"] * (len(names) > NAMED)
    return ", ".join([*names[:NAMED], *more])


def _source(report: Content, source: str) -> str:
    """It is named wherever the report has several."""
    return f" [{source}]" * (source != report.models.source)


def _where(report: Content, one: Finding) -> str:
    source, path, *kind = family_key(one)
    return f"{' '.join(kind)} on {path}{_source(report, source)}"


def _best(report: Content, paths: tuple[str, ...]) -> Iterator[str]:
    for name in PATH_FINDINGS:
        found = [one for one in report.models.find(name) if one.value]
        if own := [one for one in found if one.path.startswith(paths)]:
            best = (min if name.endswith("_us") else max)(own, key=lambda one: one.value or 0)
            yield f"{words.finding(best)} ({_where(report, best)})"


def _strengths(report: Content) -> Iterator[str]:
    paths = {one.path for name in PATH_FINDINGS for one in report.models.find(name)}
    regions = {name: own for name, own in REGIONS.items() if any(p.startswith(own) for p in paths)}
    for name, own in (regions or {"At its best": ("",)}).items():
        if best := ", ".join(_best(report, own)):
            yield f"{name}: {best}."
    if collapses := [one for one in report.models.find("collapse_bytes") if one.value]:
        first = min(collapses, key=lambda one: one.low or 0)
        last_good = format_bytes(first.low or first.value or 0)
        yield f"Past {last_good}, throughput may collapse ({_where(report, first)})."


def _kinds_of_work(report: Content) -> Iterator[str]:
    fed = report.models.find("replaced_fed_cores")
    ranked = sorted(fed or report.models.find("replaced_cores"), key=lambda one: -(one.value or 0))
    soc = f"{'Fed by the network, the' if fed else 'The'} soc"
    source = _source(report, ranked[0].source) if ranked else ""
    named = [f"{words.WORKLOADS.get(one.op, one.op)} ({words.finding(one)})" for one in ranked]
    if worth := sum((one.value or 0) >= 1 for one in ranked):
        yield (
            f"{soc} frees a host core or more for {worth} of {len(ranked)} kinds of work{source}: "
            f"{_some(named[:worth])}."
        )
    elif named:
        yield f"{soc} frees no whole host core{source}. The nearest is {named[0]}."


def _engines(report: Content) -> Iterator[str]:
    measured = {one.op for one in report.models.series if one.matches(engine="device")}
    choices = {op: report.tuning.settings[f"accel.{op}.min_bytes"] for op in ACCELERATORS}
    found = {op: c for op, c in choices.items() if c.basis in ("model", "refined")}
    sizes = {op: choice.value for op, choice in found.items() if op in measured}
    if wins := [
        f"{op} from {format_bytes(size)}" if size else f"{op} at any size"
        for op, size in sizes.items()
        if size is not None
    ]:
        yield f"To engines: {', '.join(wins)}."
    if losses := [op for op, size in sizes.items() if size is None]:
        yield f"Keep on the cores: {', '.join(losses)}."


def _settings(report: Content) -> Iterator[str]:
    changed, derived = (report.settings()[group] for group in ("changed", "derived"))
    # Those that the apps put to trial are the ones that the gains can be traced to.
    names = sorted(changed, key=lambda name: name not in workloads.USED_SETTINGS)
    if not names:
        yield "The apps keep their defaults."
        if derived:
            yield f"Settings that no app uses: {_some(list(derived))}."
        return
    shown = [f"{name} = {format_value(changed[name].value, name)}" for name in names]
    yield f"Changed for the apps: {_some(shown)}."
    if not report.is_tuning_stored:
        yield f"nictune fit writes them to {folder.TUNING}."
    elif report.verified:
        yield f"Pass --tuning {folder.TUNING} to nictune run."


def _gain(check: Check) -> str:
    return f"{check.app} {check.workload} {words.metric(check.metric)} {check.ratio:.2f}×"


def _gains(report: Content) -> Iterator[str]:
    if not report.verified:
        yield f"Unknown: {report.why_unverified}."
        return
    checks = sorted(report.verified.checks, key=lambda check: -check.ratio)
    better = [_gain(check) for check in checks if check.verdict == "better"]
    worse = [_gain(check) for check in reversed(checks) if check.verdict == "worse"]
    count = f"Better than the defaults in {len(better)} of {len(checks)} checks"
    count += _source(report, report.verified.source)
    yield f"{count}: {_some(better)}." if better else f"{count}."
    yield f"Worse in {len(worse)}: {_some(worse)}." if worse else "Worse in none."


def _doubts(report: Content) -> Iterator[str]:
    description, models = report.description, report.models
    peaks = [one for name in ("peak_gbps", "peak_mops") for one in models.find(name)]
    if description and description.quick:
        yield "a quick tune"
    if any(one.shared_cores for one in models.findings):
        yield "pollers shared CPUs"
    if rose := words.rose(sorted({rise.counter for rise in models.rises})):
        yield rose
    if bounds := sum(one.lower_bound for one in peaks):
        yield f"{bounds} of {len(peaks)} peaks are only lower bounds"
    if description and description.problems:
        yield f"the doctor's warnings ({len(description.problems)})"


def _certainty(report: Content) -> Iterator[str]:
    yield f"Source: {report.models.source.replace('+', ' and ')}."
    if found := report.verified:
        pairs = min(check.pairs for check in found.checks)
        yield (
            f"Each gain is from at least {pairs} fresh pairs of runs, and all their intervals hold "
            f"together with {words.quantity(found.confidence, '_share')} confidence."
        )
    else:
        yield "The settings are not verified."
    if doubts := list(_doubts(report)):
        yield f"Mind: {'; '.join(doubts)}."


def summarize(report: Content) -> list[Answer]:
    strengths = list(_strengths(report)) or ["Unknown: no path was measured."]
    offload = [*_kinds_of_work(report), *_engines(report)]
    return [
        Answer("What is it good at?", strengths, "findings"),
        Answer(
            "What should I offload?",
            offload or ["Unknown: that takes a tune of a card with a soc."],
            "offloading" if report.offload_tables() else "gaps",
        ),
        Answer("Which settings?", list(_settings(report)), "settings"),
        Answer(
            "How much did they gain?",
            list(_gains(report)),
            "gains" if report.verified else "settings",
        ),
        Answer("How sure is that?", list(_certainty(report)), "gaps"),
    ]
