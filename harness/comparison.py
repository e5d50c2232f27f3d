"""`nictune compare`: runs side by side."""

from pathlib import Path

from pydantic import BaseModel

from nictune.harness.analysis import load_measurements, load_models
from nictune.harness.errors import InputError
from nictune.models import compare
from nictune.models.compare import Difference, Gap
from nictune.models.counters import Rises
from nictune.models.findings import Finding

HEADLINES = ("base_latency_us", "peak_mops", "peak_gbps", "doorbell_gain", "skew_loss")


class Run(BaseModel):
    name: str
    source: str
    findings: list[Finding]
    compared: int  # curves that it shares with the baseline
    lacks: list[Gap]
    without_noise: int  # of those compared: too few sizes and repeats to know their noise


class Comparison(BaseModel):
    runs: list[Run]  # the first is the baseline
    differences: list[Difference]
    outliers: list[Difference]  # against the median of all the runs
    too_slow: list[Difference]


def compare_runs(folders: list[Path], slower_percent: float | None) -> Comparison:
    names = [str(path) for path in folders]
    if len(names) < 2:
        raise InputError("compare needs at least two runs")
    names = [name if names.count(name) == 1 else f"{name} ({n})" for n, name in enumerate(names, 1)]
    samples = {
        name: compare.samples(load_measurements(path))
        for name, path in zip(names, folders, strict=True)
    }
    baseline = samples[names[0]]
    pairs = {name: compare.pairs(baseline, samples[name]) for name in names[1:]}
    if strangers := [name for name, own in pairs.items() if not own]:
        raise InputError(
            f"{strangers[0]} shares no path, operation, workload and size with {names[0]}"
        )
    runs, rises = [], {}
    for name, path in zip(names, folders, strict=True):
        models, own = load_models(path), pairs.get(name, [])
        rises[name] = Rises(models.rises)
        compared = len(own) if name in pairs else len(baseline)
        runs.append(
            Run(
                name=name,
                source=models.source,
                findings=[finding for finding in models.findings if finding.name in HEADLINES],
                compared=compared,
                lacks=list(compare.gaps(baseline, own)) if name in pairs else [],
                without_noise=sum(not pair.freedom for pair in own),
            )
        )
    result = Comparison(
        runs=runs,
        differences=compare.differences(pairs),
        outliers=list(compare.outliers(samples)),
        too_slow=[] if slower_percent is None else compare.differences(pairs, slower_percent),
    )
    for one in (*result.differences, *result.outliers, *result.too_slow):
        one.disturbed = rises[one.run].during(one, (one.from_bytes, one.to_bytes))
    return result
