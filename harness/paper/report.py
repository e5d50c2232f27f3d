"""Writes a reproduction's tables, figures and report."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, get_args

from nictune.harness import folder
from nictune.harness.files import write_atomically
from nictune.harness.paper.claims import Claim, Kind, load_claims
from nictune.harness.paper.drawing import figure_svg
from nictune.harness.paper.evidence import Evidence
from nictune.harness.paper.judge import Judgement, judge_paper
from nictune.harness.paper.paper import Figure, Paper
from nictune.harness.paper.papers import PAPERS
from nictune.harness.paper.request import CLAIMS, FIGURES, POINTS, SENSITIVITY, Request
from nictune.harness.paper.sensitivity import Variant
from nictune.harness.paper.verdicts import Verdict
from nictune.harness.report.table import Table
from nictune.harness.report.templates import svg_url, templates_in
from nictune.harness.tables import write_table

CLAIM_COLUMNS = ("id", "kind", "source", "value", "verdict", "reason")
POINT_COLUMNS = (
    *("source", "paper", "experiment", "card", "testbed"),
    *("group", "series", "x", "rep", "metric", "value"),
)
SENSITIVITY_COLUMNS = ("source", "id", "parameter", "factor", "value", "verdict", "flips")
MAX_NAMED_FLIPS = 6

Row = dict[str, Any]


@dataclass(frozen=True)
class Section:
    paper: Paper
    source: str
    testbeds: dict[str, str]  # by the paper's card
    figures: list[tuple[Figure, str | None]]  # each with its image as a URL
    tables: Sequence[Table]
    counts: Mapping[str, Counter[str]]  # of verdicts, by kind of claim


def _unjudged(claim: Claim, request: Request) -> Judgement:
    return Judgement(claim, "not-run", f"Not run: only {request.paper} was asked for.")


def _flips(one: Judgement, variants: Sequence[Variant]) -> list[Variant]:
    return [v for v in variants if v.verdicts.get(one.claim.id, one.verdict) != one.verdict]


def _with_flips(one: Judgement, variants: Sequence[Variant]) -> Judgement:
    flips = [f"{v.verdicts[one.claim.id]} with {v.label}" for v in _flips(one, variants)]
    more = len(flips) - MAX_NAMED_FLIPS
    named = [*flips[:MAX_NAMED_FLIPS], *[f"and {more} more in {SENSITIVITY}"] * (more > 0)]
    note = f" It rests on an assumption: {'; '.join(named)}."
    return replace(one, reason=one.reason + note) if flips else one


def _number(value: float | None) -> str:
    return "" if value is None else f"{value:.6g}"


def _claim_row(one: Judgement) -> Row:
    own = {"source": one.source, "verdict": one.verdict, "reason": one.reason}
    return {"id": one.claim.id, "kind": one.claim.kind, "value": _number(one.value), **own}


def _point_rows(evidence: Mapping[str, Evidence]) -> Iterator[Row]:
    for paper, own in evidence.items():
        for run in own.runs.values():
            for sample in run.samples:
                row = {"paper": paper} | dict(run) | dict(sample)
                yield from (
                    row | {"metric": name, "value": _number(value)}
                    for name, value in sample.metrics.items()
                )


def _sensitivity_rows(judged: Sequence[Judgement], variants: Sequence[Variant]) -> Iterator[Row]:
    for one in judged:
        name = one.claim.id
        for variant in (v for v in variants if name in v.verdicts):
            verdict, value = variant.verdicts[name], _number(variant.values[name])
            own = {"value": value, "verdict": verdict, "flips": int(verdict != one.verdict)}
            yield dict(variant) | {"source": "simulated", "id": name, **own}


def _image_url(path: Path, figure: Figure, source: str) -> str | None:
    if not (image := figure_svg(figure, source)):
        return None
    write_atomically(path, image)
    return svg_url(image)


def _section(out: Path, paper: Paper, evidence: Evidence, judged: Sequence[Judgement]) -> Section:
    figures = []
    for figure in paper.figures(evidence):
        path = out / FIGURES / f"{paper.name}-figure-{figure.number:02}.svg"
        figures.append((figure, _image_url(path, figure, evidence.source)))
    testbeds = {run.card: run.testbed for run in evidence.runs.values() if run.testbed}
    own = [one for one in judged if one.claim.paper == paper.name]
    counts = {
        kind: Counter[str](one.verdict for one in own if one.claim.kind == kind)
        for kind in get_args(Kind)
    }
    present = {kind: count for kind, count in counts.items() if count}
    return Section(paper, evidence.source, testbeds, figures, paper.tables(evidence), present)


def _render(**content: Any) -> str:
    templates = templates_in(Path(__file__).parent, autoescape=True)
    return templates.get_template("paper.html.j2").render(verdicts=get_args(Verdict), **content)


def _summary(sections: Sequence[Section]) -> list[str]:
    return [
        f"{section.paper.name}, {kind}: "
        + ", ".join(f"{own[name]} {name}" for name in get_args(Verdict) if own[name])
        for section in sections
        for kind, own in section.counts.items()
    ]


def write_results(
    out: Path, request: Request, evidence: Mapping[str, Evidence], variants: Sequence[Variant]
) -> list[str]:
    """Returns the counts of the verdicts of the papers that ran, in words."""
    ran = {k: v for n, own in evidence.items() for k, v in judge_paper(PAPERS[n], own).items()}
    judged = [
        _with_flips(ran[name], variants) if name in ran else _unjudged(claim, request)
        for name, claim in load_claims().items()
    ]
    (out / FIGURES).mkdir(exist_ok=True)
    write_table(out / CLAIMS, CLAIM_COLUMNS, map(_claim_row, judged))
    write_table(out / POINTS, POINT_COLUMNS, _point_rows(evidence))
    if request.sensitivity:
        write_table(out / SENSITIVITY, SENSITIVITY_COLUMNS, _sensitivity_rows(judged, variants))
    sections = [_section(out, PAPERS[name], own, judged) for name, own in evidence.items()]
    page = _render(
        request=request,
        judged=judged,
        others=[one for one in judged if one.claim.id not in ran],
        sections=sections,
        varied=len({variant.parameter for variant in variants}),
        resting={one.claim.id for one in judged if _flips(one, variants)},
    )
    write_atomically(out / folder.REPORT, page)
    return _summary(sections)
