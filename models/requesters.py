"""Whose limit is a peak? It is the card's only once more requesters have stopped raising it."""

from dataclasses import dataclass

from nictune.models.series import INTERVAL, Series, Subject

# More requesters that raise the peak by less than this have stopped raising it.
LEVELLED_OFF = 1.05


@dataclass(frozen=True)
class Peak:
    series: Series
    rate: float
    size: float


def requesters(series: Series) -> int:
    return series.count("clients") * series.count("threads") * series.count("qps")


def independent_unit(subject: Subject) -> str | None:
    """The condition that adds a requester with limits of its own; None where any does.

    A client's threads share its NIC and link, and a thread's queue pairs share its core.
    """
    if subject.source == "hardware" or subject.probe == "rdma" or "clients" in subject.conditions:
        return "clients" if subject.path.startswith("client-") else "threads"
    return None


def _any_more_failed(fair: list[Peak], top: float) -> bool:
    most = max((requesters(peak.series) for peak in fair), default=0)
    fewer = [peak.rate for peak in fair if requesters(peak.series) < most]
    return bool(fewer) and top < LEVELLED_OFF * max(fewer)


def _load(peak: Peak, unit: str) -> float:
    """The requests that each requester keeps in flight."""
    return requesters(peak.series) * peak.series.count("depth") / max(peak.series.count(unit), 1)


def _more_failed(fair: list[Peak], top: float, unit: str) -> bool:
    """The further requesters must match the peak, or else have tried as hard at the same size."""
    near = [peak for peak in fair if top < LEVELLED_OFF * peak.rate]
    return any(
        top < LEVELLED_OFF * more.rate
        or (
            more.series.curves[INTERVAL].covers(fewer.size)
            and _load(more, unit) >= _load(fewer, unit)
        )
        for fewer in near
        for more in fair
        if more.series.count(unit) > fewer.series.count(unit)
    )


def attribute(peaks: list[Peak]) -> tuple[bool, str]:
    """Whether the highest is known not to be the requesters' limit, and a sentence on how."""
    top = max(peaks, key=lambda peak: peak.rate)
    # A requester without a CPU of its own proves nothing about the other side's limit.
    fair = [peak for peak in peaks if not peak.series.shared_cores]
    unit = independent_unit(top.series)
    if not unit:
        return _any_more_failed(fair, top.rate), ""
    noun, suspect = {
        "clients": ("client machine", "cores, NIC or link"),
        "threads": ("thread", "own limit on posting"),
    }[unit]
    if _more_failed(fair, top.rate, unit):
        return True, f"More {noun}s did not raise the peak, so it is not the requester's limit."
    if all(peak.series.count(unit) == 1 for peak in peaks):
        return False, f"Only one {noun} ran, so the peak may be set by its {suspect}."
    return False, f"More {noun}s were not seen to stop raising the peak, so it may be their limit."
