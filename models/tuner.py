"""From models to settings. A setting leaves its default only on evidence that outweighs noise."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import pandas as pd

from nictune.models.fit import Models
from nictune.models.series import INTERVAL, Series, Subject
from nictune.models.settings import (
    ACCELERATORS,
    DMA_OPS,
    QUANTUM_SIZES,
    SETTINGS,
    Choice,
    Value,
)
from nictune.models.stats import Z90, Floats
from nictune.models.table import RATES, format_bytes

WORTHWHILE = np.log(1.05)
SMALL_BYTES = 256  # the requests for which bursts and batches matter most
Key = TypeVar("Key", int, float)
Proposal = tuple[str, Choice]


@dataclass(frozen=True)
class Rate:
    """A logarithm, and its standard deviation."""

    log: float
    spread: float

    def beats(self, other: "Rate") -> bool:
        lead = self.log - other.log
        return bool(lead > max(WORTHWHILE, Z90 * np.hypot(self.spread, other.spread)))

    def share_of(self, other: "Rate") -> str:
        return f"{100 * np.exp(self.log - other.log):.0f} %"


def _mean_rate(series: Series, sizes: Sequence[float]) -> Rate:
    logs, spreads = series.log_values("mops", sizes)
    return Rate(float(logs.mean()), float(np.sqrt((spreads**2).sum()) / len(sizes)))


def _rated(models: Models, **wanted: int | str) -> list[Series]:
    return [series for series in models.select(**wanted) if INTERVAL in series.curves]


def _sizes(series: Sequence[Series]) -> list[float]:
    return sorted({size for one in series for size in one.curves[INTERVAL].sizes})


def _propose(name: str, value: float | None, reason: str, evidence: Sequence[Subject]) -> Proposal:
    setting = SETTINGS[name]
    chosen: Value = None if value is None else setting.nearest(value)
    shared = any(subject.shared_cores for subject in evidence)
    return name, Choice(
        value=chosen, default=setting.default, reason=reason, basis="model", shared_cores=shared
    )


def _choose(rates: dict[Key, Rate], default: Key) -> tuple[Key, Key]:
    """The default unless the best beats it, else the smallest that is about as good as the best."""
    best = max(rates, key=lambda key: rates[key].log)
    if default in rates and not rates[best].beats(rates[default]):
        return default, best
    return min(key for key in rates if rates[key].log >= rates[best].log - WORTHWHILE), best


def _why(rates: dict[Key, Rate], default: Key, labels: dict[Key, str], what: str) -> str:
    chosen, best = _choose(rates, default)
    share = rates[chosen].share_of(rates[best])
    if chosen == default:
        return (
            f"No other choice is clearly faster for {what}: "
            f"{labels[chosen]} reaches {share} of the best rate."
        )
    instead = (
        f", and the default {rates[default].share_of(rates[best])}" if default in rates else ""
    )
    return f"For {what}, {labels[chosen]} reaches {share} of the best rate{instead}."


def _batch(name: str, series: list[Series], max_bytes: float, what: str) -> Iterator[Proposal]:
    sizes = [size for size in _sizes(series) if size <= max_bytes] or _sizes(series)[:1]
    by_batch: dict[int, list[Rate]] = {}
    for one in series:
        by_batch.setdefault(one.count("batch"), []).append(_mean_rate(one, sizes))
    if len(by_batch) < 2:
        return
    rates = {
        batch: Rate(
            float(np.mean([rate.log for rate in each])),
            float(np.linalg.norm([rate.spread for rate in each]) / len(each)),
        )
        for batch, each in by_batch.items()
    }
    default, labels = SETTINGS[name].default_count, {b: f"a batch of {b}" for b in rates}
    yield _propose(name, _choose(rates, default)[0], _why(rates, default, labels, what), series)


def _envelope(series: Sequence[Series], sizes: Sequence[float]) -> list[Rate]:
    """At each size, the bandwidth of the best of these series that measured it."""
    logs, spreads = np.stack([one.log_values("gbps", sizes) for one in series], axis=1)
    covered = np.array([[one.curves[INTERVAL].covers(s) for s in sizes] for one in series])
    best: Floats = np.where(covered | ~covered.any(axis=0), logs, -np.inf).argmax(axis=0)
    return [Rate(logs[int(row), at], spreads[int(row), at]) for at, row in enumerate(best)]


def _chunk(name: str, series: list[Series], what: str) -> Iterator[Proposal]:
    setting = SETTINGS[name]
    sizes = [size for size in _sizes(series) if setting.min <= size <= setting.max]
    if len(sizes) < 2:
        return
    default = float(setting.default_count)
    if sizes[0] < default < sizes[-1]:
        sizes = sorted({*sizes, default})
    rates = dict(zip(sizes, _envelope(series, sizes), strict=True))
    labels = {size: f"a size of {format_bytes(size)}" for size in sizes}
    # Sizes that all fall short of the default say nothing against it.
    if default in rates or default < sizes[0]:
        yield _propose(name, _choose(rates, default)[0], _why(rates, default, labels, what), series)


def _break_even(name: str, series: list[Series], device: str) -> Iterator[Proposal]:
    """The smallest size from which the device is never behind the core, and is somewhere ahead."""
    on_device = [one for one in series if one.matches(engine="device")]
    on_core = [one for one in series if one.matches(engine="core")]
    if not on_device or not on_core:
        return
    measured = _sizes(on_device)
    octaves = np.arange(np.ceil(np.log2(measured[0])), np.log2(measured[-1]))
    sizes = sorted({*measured, *(2**octaves).tolist()})
    pairs = list(zip(_envelope(on_device, sizes), _envelope(on_core, sizes), strict=True))
    start = max((at + 1 for at, (d, c) in enumerate(pairs) if d.log < c.log), default=0)
    span = f"{format_bytes(sizes[0])} to {format_bytes(sizes[-1])}"
    lead = pairs[-1][0].share_of(pairs[-1][1])
    if any(d.beats(c) for d, c in pairs[start:]):
        reason = (
            f"From {format_bytes(sizes[start])} on, {device} is at least as fast as the calling "
            f"core, and reaches {lead} of its rate at {format_bytes(sizes[-1])}."
        )
        yield _propose(name, sizes[start] if start else 0, reason, series)
    else:
        reason = (
            f"From {span}, {device} never stays clearly ahead of the calling core, and reaches "
            f"{lead} of its rate at the largest."
        )
        yield _propose(name, None, reason, series)


def _thresholds(models: Models) -> Iterator[Proposal]:
    for setting, statistic, words in (("mean", "mean", "mean"), ("tail", "p99", "99th percentile")):
        for finding in models.find(f"loaded_{statistic}_us", path="client-soc")[:1]:
            reason = (
                f"This is the {words} latency of {finding.count('size')} B echoes through the soc "
                f"with {finding.count('depth')} in flight, the fewest that reach its peak rate."
            )
            yield _propose(f"scheduler.{setting}_thresh_us", finding.value, reason, [finding])


def _quanta(models: Models) -> Iterator[Proposal]:
    for size in QUANTUM_SIZES:
        where: dict[str, int | str] = {"path": "client-soc", "size": size}
        found = models.find("headroom_us", **where), models.find("forwarding_us", **where)
        for headroom, floor in list(zip(*found, strict=False))[:1]:
            spare_us, floor_us = headroom.value or 0, floor.value or 0
            reason = f"At its peak rate of {size} B echoes the soc can spare {spare_us:.3g} µs each"
            if spare_us < floor_us:
                reason += ", so the quantum is the floor: the time to forward one"
            name = f"scheduler.drr_quantum_us.{size}"
            yield _propose(name, max(spare_us, floor_us), reason + ".", [headroom])


def _loaded_echoes(models: Models, *paths: str) -> list[Series]:
    found = [one for path in paths for one in _rated(models, op="echo", path=path, threads=1)]
    return [one for one in found if one.count("depth") > 1]


def _proposals(models: Models) -> Iterator[Proposal]:
    yield from _thresholds(models)
    yield from _quanta(models)
    port, channel = (
        _loaded_echoes(models, "client-soc"),
        _loaded_echoes(models, "host-soc", "soc-host"),
    )
    yield from _batch("port.burst", port, SMALL_BYTES, "small echoes from client to soc")
    yield from _batch("channel.batch", channel, SMALL_BYTES, "small echoes between host and soc")
    yield from _chunk("chunk_bytes.client-soc.echo", port, "echoes from client to soc")
    for op in DMA_OPS:
        series = _rated(models, op=op, path="soc-host")
        series = [one for one in series if one.conditions.get("mode") in ("nonblocking", None)]
        what = f"non-blocking {op.removeprefix('dma_')}s of host memory"
        yield from _chunk(f"chunk_bytes.soc-host.{op}", series, what)
        yield from _break_even(f"dma_min_bytes.soc-host.{op}", series, "the DMA engine")
    for op in ACCELERATORS:
        series = _rated(models, op=op, path="soc")
        on_device = [one for one in series if one.matches(engine="device")]
        yield from _batch(f"accel.{op}.batch", on_device, np.inf, f"the {op} device")
        yield from _break_even(f"accel.{op}.min_bytes", series, f"the {op} device")


def evidence(measurements: pd.DataFrame) -> pd.DataFrame:
    """The rows that settings follow from. Fitting only these is several times faster."""
    return measurements[
        measurements["metric"].isin(RATES) | (measurements["probe"] == "saturation")
    ]


def propose(models: Models) -> dict[str, Choice]:
    """Every setting, before trials."""
    defaults = {
        name: Choice(
            value=setting.default,
            default=setting.default,
            reason=f"The data supports no other value, so it keeps its default: {setting.origin}.",
        )
        for name, setting in SETTINGS.items()
    }
    return defaults | dict(_proposals(models))
