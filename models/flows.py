"""The peak rate of a dataflow's design, from its work for each request and the fitted paths."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from statistics import median

from nictune.models.fit import Models
from nictune.models.predict import NotMeasuredError
from nictune.models.series import INTERVAL, Series

NIC, CPU = "soc", "host"
LARGEST_FRAME_BYTES = 1500
WIRE_BYTES = 24  # around each frame: its checksum, the preamble and the gap
LEAST_GAIN = 1.5  # from twice the threads, below which the path itself limits the rate
LOCK_LINES = 2  # the lock's, and one of its state
CONTENDER = 0.7  # of the first's predicted rate, down to which a model's error may hide the best
SOFTNESS = 8  # two equal limits together cost 8 %, since either is sometimes waited for


@dataclass(frozen=True)
class Stage:
    """A segment."""

    name: str
    side: str
    work_us: float
    busiest_share: float  # of that, on one of its cores


@dataclass(frozen=True)
class Demand:
    """Every time and count is for one request, on average."""

    front: str
    stages: Sequence[Stage]
    locks_us: Sequence[float]
    workers: dict[str, int]
    in_flight: int
    frame_bytes: float  # of the requests or of the answers, whichever are longer
    crossings: float  # messages over PCIe, in both directions together
    message_bytes: float
    queueing_us: dict[str, float]  # a core's time to put one message into a mailbox
    gates: int  # the cores of the first stage that take packets in


@dataclass(frozen=True)
class Forecast:
    mops: float
    limit: str
    family: str  # of designs on which the model is likely to err alike


class Paths:
    """The echoes' curves, and the levels of memory. `batch` is that of the channel's setting."""

    def __init__(self, models: Models, batch: int):
        self.echoes = [one for one in models.series if one.probe == "echo"]
        self.memory = [one for one in models.findings if one.name == "memory_latency_us"]
        self.batch = batch
        self._value = cache(self._predict)

    def _predict(self, index: int, metric: str, size: int) -> float:
        return self.echoes[index].predict(metric, [size])[0].value

    def _values(self, path: str, metric: str, size: float) -> Iterator[tuple[Series, float]]:
        curve, found = INTERVAL if metric == "mops" else metric, False
        for index, series in enumerate(self.echoes):
            is_alone = series.count("depth") == 1
            if series.path == path and curve in series.curves and is_alone != (metric == "mops"):
                found = True
                yield series, self._value(index, metric, round(size))
        if not found:
            raise NotMeasuredError(f"no echo on {path} has been measured")

    def latency_us(self, path: str, size: float) -> float:
        return min(value for _, value in self._values(path, "latency_p50_us", size))

    def lock_us(self, side: str) -> float:
        """Taking a lock after another core, whose lines come through the last cache."""
        levels_us = sorted(one.value or 0 for one in self.memory if one.path == side)
        return LOCK_LINES * max(levels_us[:-1], default=0)

    def channel_us(self, size: float) -> float:
        """One core's time to send a message and to take its answer, in frames as the runtime's."""
        alone = [
            pair for pair in self._values("soc-host", "mops", size) if pair[0].count("threads") == 1
        ]
        return 1 / min(alone, key=lambda pair: abs(pair[0].count("batch") - self.batch))[1]

    def link_mops(self, side: str, size: float) -> float | None:
        """None if more threads still raised the rate at every size, so that no limit has shown."""

        def plateau(at_size: float) -> float | None:
            rates: dict[int, float] = {}
            for series, mops in self._values(f"client-{side}", "mops", at_size):
                rates[series.count("threads")] = max(mops, rates.get(series.count("threads"), 0))
            half = rates.get(max(rates) // 2)
            return max(rates.values()) if half and rates[max(rates)] < LEAST_GAIN * half else None

        if not (largest := plateau(LARGEST_FRAME_BYTES)):
            return plateau(size)
        by_bytes = largest * (LARGEST_FRAME_BYTES + WIRE_BYTES) / (size + WIRE_BYTES)
        return min(by_bytes, plateau(size) or by_bytes)


def _channel_us(paths: Paths, demand: Demand) -> dict[str, float]:
    """On each side. The soc is the slower in an echo, by as much as with any other message."""
    if not demand.crossings:
        return dict.fromkeys(demand.workers, 0)
    nic_us = demand.crossings / 2 * paths.channel_us(demand.message_bytes)
    return {NIC: nic_us, CPU: nic_us * demand.queueing_us[CPU] / (demand.queueing_us[NIC] or 1)}


def _times_us(paths: Paths, demand: Demand) -> dict[str, float]:
    """What each request takes of everything that serves one at a time."""
    times = {f"a core of {one.name}": one.work_us * one.busiest_share for one in demand.stages}
    times["a lock"] = max(demand.locks_us, default=0)
    channel_us = _channel_us(paths, demand)
    round_trip_us = paths.latency_us(f"client-{demand.front}", demand.frame_bytes)
    if demand.crossings:
        times["the channel"] = channel_us[NIC]
        round_trip_us += demand.crossings / 2 * paths.latency_us("soc-host", demand.message_bytes)
    for side, workers in demand.workers.items():
        work_us = channel_us[side] + sum(one.work_us for one in demand.stages if one.side == side)
        times[f"the {side}'s cores"] = work_us / workers
        # With no worker to spare, the channel is polled only between the bursts of a gate.
        if demand.crossings and side == demand.front and demand.gates == workers > 1:
            times[f"the {side}'s cores"] = work_us / (workers - 1)
    if mops := paths.link_mops(demand.front, demand.frame_bytes):
        times["the link"] = 1 / mops
    round_trip_us += sum(one.work_us for one in demand.stages)
    return times | {"the requests in flight": round_trip_us / demand.in_flight}


def forecast(paths: Paths, demand: Demand) -> Forecast:
    times_us = _times_us(paths, demand)
    together_us = sum(time**SOFTNESS for time in times_us.values()) ** (1 / SOFTNESS)
    limit = max(times_us, key=lambda name: times_us[name])
    way = "PCIe" if demand.crossings else "queues" if len(demand.stages) > 1 else "calls"
    return Forecast(1 / together_us, limit, f"{limit}, over {way}")


def first_round(forecasts: Sequence[Forecast], seeded: Sequence[int], count: int) -> list[int]:
    """Which to run, of those sorted by rate. The families take turns."""

    def turn(number: int) -> tuple[bool, int]:
        own = forecasts[number]
        is_out = own.mops < CONTENDER * forecasts[0].mops
        return is_out, 0 if is_out else [one.family for one in forecasts[:number]].count(own.family)

    order = dict.fromkeys([*seeded, *sorted(range(len(forecasts)), key=turn)])
    return list(order)[: max(count, len(seeded))]


def second_round(forecasts: Sequence[Forecast], mops: Mapping[int, float], count: int) -> list[int]:
    """The best of the others, once each family's forecasts are scaled to what has been measured."""
    ratios: dict[str, list[float]] = {}
    for number, measured in mops.items():
        ratios.setdefault(forecasts[number].family, []).append(measured / forecasts[number].mops)

    def expected(number: int) -> float:
        return forecasts[number].mops * median(ratios.get(forecasts[number].family, [1]))

    left = (number for number in range(len(forecasts)) if number not in mops)
    return sorted(left, key=expected, reverse=True)[: max(0, count)]
