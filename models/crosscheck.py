"""nictune's probes against perftest, on the same points in interleaved pairs."""

from __future__ import annotations

from collections.abc import Iterator

from nictune.models.findings import Finding
from nictune.models.lazy import pd
from nictune.models.series import Subject, most_alike
from nictune.models.stats import CONFIDENCE, Estimate, geometric_mean, paired_ratio
from nictune.models.table import partition

METRICS = ("latency_p50_us", "gbps")


class Crosscheck(Subject):
    metric: str
    nictune: float  # geometric means over the pairs
    perftest: float
    ratio: Estimate | None  # nictune's over perftest's; one pair cannot tell
    pairs: int


def _by_tool(rows: pd.DataFrame, tool: str) -> list[tuple[Subject, pd.Series[float]]]:
    """The tool is left out of the conditions, so that a result is about both."""
    groups = partition(rows[rows["tool"] == tool], ["tool"])
    return [(Subject.of(c), group.groupby("rep")["value"].median()) for c, group in groups]


def _point(subject: Subject) -> tuple[str, str, int]:
    return subject.path, subject.op, subject.count("size")


def find_crosschecks(rows: pd.DataFrame) -> Iterator[Crosscheck]:
    for metric in METRICS:
        own = rows[(rows["metric"] == metric) & (rows["value"] > 0)]
        references = _by_tool(own, "perftest")
        for subject, ours in _by_tool(own, "nictune"):
            theirs = most_alike(subject, [r for r in references if _point(r[0]) == _point(subject)])
            if theirs is None or not len(reps := ours.index.intersection(theirs.index)):
                continue
            pairs = ours[reps].to_numpy(), theirs[reps].to_numpy()
            means = [geometric_mean(values) for values in pairs]
            yield Crosscheck(
                **subject.subject(),
                metric=metric,
                nictune=means[0],
                perftest=means[1],
                ratio=paired_ratio(*pairs, CONFIDENCE) if len(reps) > 1 else None,
                pairs=len(reps),
            )


def crosscheck_findings(crosschecks: list[Crosscheck]) -> Iterator[Finding]:
    for one in crosschecks:
        yield Finding.about(one, "crosscheck_ratio", one.ratio, metric=one.metric)
