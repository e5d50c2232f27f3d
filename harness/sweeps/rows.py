"""Outcomes as rows of measurements.csv."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from nictune.harness.importers import perftest
from nictune.harness.importers.result import Defaults
from nictune.harness.jobs import Outcome, Task
from nictune.harness.testbed import Testbed
from nictune.models.table import PACKET_COUNT

LATENCIES = ("latency_mean_us", "latency_p50_us", "latency_p99_us")
RATES = ("mops", "gbps")
COUNTS = ("pause_frames", "ecn_marks", "retransmits")
DIMENSIONS = (
    *("depth", "engine", "driver", "mode", "work_ns", "cores", "load_percent", "lines"),
    *("shared_cores", "fingerprint"),
)
RDMA_DIMENSIONS = (
    *("connection", "qps", "clients", "doorbell", "mtu", "link", "outstanding"),
    *("range", "beside", "tool", "counter"),
)
BESIDE = "beside_"

Row = dict[str, Any]


def dimensions(testbed: Testbed) -> tuple[str, ...]:
    return (*DIMENSIONS, *RDMA_DIMENSIONS * bool(testbed.rdma))


def _kept_metrics(task: Task) -> tuple[str, ...]:
    if task["probe"] in ("memory", "conflict", "workload"):
        # Many are timed at a time, so their tail is not seen.
        return LATENCIES[:2]
    if task["probe"] == "crosscheck":
        return ("latency_p50_us",) if task["op"] == "read" else ("gbps",)
    if task["kind"] == "rdma" and task["depth"] > 1:
        # Under a full queue, latency only repeats the rate.
        return RATES
    return (*LATENCIES, *RATES, "submit_mean_us")


def _flow_metrics(task: Task, outcome: Outcome, prefix: str) -> dict[str, float]:
    """Rates add up over the clients. The rest is the first one's."""
    own = [
        {name.removeprefix(prefix): v for name, v in metrics.items() if name.startswith(prefix)}
        for member, metrics in sorted(outcome.metrics.items())
        if member.rstrip("0123456789") == task["requester"]
    ]
    if not own:
        return {}
    return own[0] | {n: sum(one.get(n, 0) for one in own) for n in (*RATES, "lost") if n in own[0]}


def _counts(outcome: Outcome, metrics: Mapping[str, float]) -> dict[str, float]:
    if not outcome.task.get("counters"):
        return {}
    nodes = outcome.metrics.values()
    found = {n: sum(m.get(n, 0) for m in nodes) for n in COUNTS if any(n in m for m in nodes)}
    can_lose = outcome.task.get("connection") != "rc" and "lost" in metrics
    return found | ({"lost": metrics["lost"]} if can_lose else {})


def _flow(outcome: Outcome, task: Task, prefix: str = "") -> tuple[Row, dict[str, float]]:
    notes = outcome.notes.get(task["requester"], {})
    own = {
        n.removeprefix(prefix): v for n, v in notes.items() if n.startswith(BESIDE) == bool(prefix)
    }
    metrics = _flow_metrics(task, outcome, prefix)
    conditions = {**task, **own, "shared_cores": int(task["shared_cores"])}
    if task["probe"] != "skew":
        conditions.pop("range", None)
    kept = {name: metrics[name] for name in _kept_metrics(task) if name in metrics}
    return conditions, kept | (_counts(outcome, metrics) if kept else {})


def _flows(outcome: Outcome) -> list[tuple[Row, dict[str, float]]]:
    first = _flow(outcome, outcome.task)
    if "beside" not in outcome.task:
        return [first]
    second = _flow(outcome, outcome.task["beside"], BESIDE)
    names = [f"{conditions['path']} {conditions['op']}" for conditions, _ in (first, second)]
    if names[0] == names[1]:
        means = {name: (value + second[1][name]) / 2 for name, value in first[1].items()}
        return [(first[0] | {"beside": names[0]}, means)]
    return [
        (first[0] | {"beside": names[1]}, first[1]),
        (second[0] | {"beside": names[0]}, second[1]),
    ]


def _packets(outcome: Outcome) -> Iterator[tuple[str, float]]:
    """For one request, by counter. They count the warm-up too."""
    answers = outcome.metrics.get(outcome.task["requester"], {}).get("answers")
    for name, count in outcome.metrics.get("soc", {}).items():
        kind, _, counter = name.partition(".")
        if kind == PACKET_COUNT and answers and outcome.task["probe"] == "mtu":
            yield counter, count / answers


def read_perftest(outcomes: Iterable[Outcome]) -> Iterator[Outcome]:
    """Gives each of perftest's runs its metrics, and the notes of ours that precedes it."""
    ours: dict[str, dict[str, str]] = {}
    for outcome in outcomes:
        if outcome.task["kind"] != "perftest" or outcome.missing:
            ours = outcome.notes
            yield outcome
            continue
        text = outcome.notes["client"]["output"]
        found = perftest.read(text, Defaults(op=outcome.task["op"]), "perftest")
        if found and found.blocks:
            block = found.blocks[0]
            metrics = dict(zip(block["metric"], map(float, block["value"]), strict=True))
            yield replace(outcome, metrics={"client": metrics}, notes=ours)
        else:
            yield replace(outcome, missing=f"perftest failed: {' '.join(text.split())[-150:]}")


def measurement_rows(testbed: Testbed, outcomes: Iterable[Outcome]) -> Iterator[Row]:
    stamp = {"source": testbed.source, "fingerprint": testbed.fingerprint}
    for outcome in outcomes:
        for conditions, metrics in [] if outcome.missing else _flows(outcome):
            row = conditions | stamp | {"rep": outcome.rep}
            for metric, value in metrics.items():
                yield row | {"metric": metric, "value": f"{value:.6g}"}
            for counter, count in _packets(outcome):
                yield row | {"metric": PACKET_COUNT, "value": f"{count:.6g}", "counter": counter}
    for (path, op), facts in testbed.links.items():
        row = {"probe": "link", "path": path, "op": op, "size": 1, "batch": 1, "threads": 1}
        for metric, value in facts.items():
            yield row | stamp | {"rep": 0, "metric": metric, "value": value}


def missing_points(outcomes: Iterable[Outcome]) -> list[dict[str, str]]:
    """What the testbed lacks, once for each probe, operation and reason."""
    found = {
        (outcome.task["probe"], outcome.task["op"], outcome.task.get("mode", ""), outcome.missing)
        for outcome in outcomes
        if outcome.missing and outcome.task.get("beside", {}).get("kind") != "dma"
    }
    keys = ("probe", "op", "mode", "reason")
    return [dict(zip(keys, values, strict=True)) for values in sorted(found)]
