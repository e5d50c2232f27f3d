"""From models to settings. A setting leaves its default only on evidence that outweighs noise."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from nictune.models.carriers import dma_series
from nictune.models.choices import Proposal, choose, proposal
from nictune.models.fit import Models
from nictune.models.isolation import isolation_proposals
from nictune.models.lazy import pd
from nictune.models.rates import Rate, envelope, rated_sizes, with_octaves
from nictune.models.rdma_tuner import carrier_proposals, knob_proposals, replaces_core
from nictune.models.series import INTERVAL, Series
from nictune.models.settings import ACCELERATORS, DMA_OPS, QUANTUM_SIZES, SETTINGS, Choice
from nictune.models.table import COUNTERS, RATES, format_bytes

SMALL_BYTES = 256  # the requests for which bursts and batches matter most


def _mean_rate(series: Series, sizes: Sequence[float]) -> Rate:
    logs, spreads = series.log_values("mops", sizes)
    return Rate(float(logs.mean()), float(np.sqrt((spreads**2).sum()) / len(sizes)))


def _rated(models: Models, **wanted: int | str) -> list[Series]:
    return [series for series in models.select(**wanted) if INTERVAL in series.curves]


def _batch(name: str, series: list[Series], max_bytes: float, what: str) -> Iterator[Proposal]:
    sizes = [size for size in rated_sizes(series) if size <= max_bytes] or rated_sizes(series)[:1]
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
    yield proposal(name, *choose(rates, default, labels, what), series)


def _chunk(name: str, series: list[Series], what: str) -> Iterator[Proposal]:
    setting = SETTINGS[name]
    sizes = [size for size in rated_sizes(series) if setting.min <= size <= setting.max]
    if len(sizes) < 2:
        return
    default = float(setting.default_count)
    if sizes[0] < default < sizes[-1]:
        sizes = sorted({*sizes, default})
    rates = dict(zip(sizes, envelope(series, sizes), strict=True))
    labels = {size: f"a size of {format_bytes(size)}" for size in sizes}
    # Sizes that all fall short of the default say nothing against it.
    if default in rates or default < sizes[0]:
        yield proposal(name, *choose(rates, default, labels, what), series)


def _break_even(name: str, series: list[Series], device: str) -> Iterator[Proposal]:
    """The smallest size from which the device is never behind the core, and is somewhere ahead."""
    on_device = [one for one in series if one.matches(engine="device")]
    on_core = [one for one in series if one.matches(engine="core")]
    if not on_device or not on_core:
        return
    sizes = with_octaves(rated_sizes(on_device))
    pairs = list(zip(envelope(on_device, sizes), envelope(on_core, sizes), strict=True))
    start = max((at + 1 for at, (d, c) in enumerate(pairs) if d.log < c.log), default=0)
    span = f"{format_bytes(sizes[0])} to {format_bytes(sizes[-1])}"
    lead = pairs[-1][0].share_of(pairs[-1][1])
    if any(d.beats(c) for d, c in pairs[start:]):
        reason = (
            f"From {format_bytes(sizes[start])} on, {device} is at least as fast as the calling "
            f"core, and reaches {lead} of its rate at {format_bytes(sizes[-1])}."
        )
        yield proposal(name, sizes[start] if start else 0, reason, series)
    else:
        reason = (
            f"From {span}, {device} never stays clearly ahead of the calling core, and reaches "
            f"{lead} of its rate at the largest."
        )
        yield proposal(name, None, reason, series)


def _thresholds(models: Models) -> Iterator[Proposal]:
    for setting, statistic, words in (("mean", "mean", "mean"), ("tail", "p99", "99th percentile")):
        for finding in models.find(f"loaded_{statistic}_us", path="client-soc")[:1]:
            reason = (
                f"This is the {words} latency of {finding.count('size')} B echoes through the soc "
                f"with {finding.count('depth')} in flight, the fewest that reach its peak rate."
            )
            yield proposal(f"scheduler.{setting}_thresh_us", finding.value, reason, [finding])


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
            yield proposal(name, max(spare_us, floor_us), reason + ".", [headroom])


def _loaded_echoes(models: Models, *paths: str) -> list[Series]:
    found = [one for path in paths for one in _rated(models, op="echo", path=path, threads=1)]
    return [one for one in found if one.count("depth") > 1]


def _transfers(models: Models, op: str) -> Iterator[Proposal]:
    if replaces_core(models, op):
        yield from carrier_proposals(models, op)
        return
    series = dma_series(models.series, op)
    what = f"non-blocking {op.removeprefix('dma_')}s of host memory"
    yield from _chunk(f"chunk_bytes.soc-host.{op}", series, what)
    yield from _break_even(f"dma_min_bytes.soc-host.{op}", series, "the DMA engine")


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
        yield from _transfers(models, op)
    yield from knob_proposals(models)
    yield from isolation_proposals(models)
    for op in ACCELERATORS:
        series = _rated(models, op=op, path="soc")
        on_device = [one for one in series if one.matches(engine="device")]
        yield from _batch(f"accel.{op}.batch", on_device, np.inf, f"the {op} device")
        yield from _break_even(f"accel.{op}.min_bytes", series, f"the {op} device")


def evidence(measurements: pd.DataFrame) -> pd.DataFrame:
    """The rows that settings follow from. Fitting only these is several times faster."""
    probes = measurements["probe"]
    is_rate = measurements["metric"].isin([*RATES, *COUNTERS])
    is_unused = (probes == "rdma") & (measurements["path"] != "soc-host")
    return measurements[(is_rate & ~is_unused) | (probes == "saturation")]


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
