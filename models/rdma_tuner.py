"""The rules for the settings that only a testbed with RDMA has evidence for."""

from collections.abc import Callable, Iterator

import numpy as np

from nictune.models.carriers import Race, dma_series, rdma_series
from nictune.models.choices import Proposal, choose, proposal
from nictune.models.fit import Models
from nictune.models.rates import (
    SIGMAS_AMONG_SIZES,
    WORTHWHILE,
    Rate,
    any_covers,
    envelope,
    rated_sizes,
    with_octaves,
)
from nictune.models.series import Series
from nictune.models.settings import SETTINGS, SIDES
from nictune.models.sweeps import Sweep
from nictune.models.table import format_bytes


def _improves(sweeps: list[Sweep], place: float, default: float) -> bool:
    """Clearly faster than the default in one sweep, and slower in none."""
    pairs = [(sweep.at(place), sweep.at(default), sweep.sigmas(len(sweeps))) for sweep in sweeps]
    gains = any(new.beats(old, sigmas) for new, old, sigmas in pairs)
    return gains and not any(old.beats(new) for new, old, _ in pairs)


def _knob(name: str, sweeps: list[Sweep], label: Callable[[float], str]) -> Iterator[Proposal]:
    """One value serves all the sweeps, so each is judged by the sweep in which it does worst."""
    setting, default = SETTINGS[name], SETTINGS[name].default_count
    sweeps = [sweep for sweep in sweeps if sweep.covers(default)]
    if not sweeps:
        return
    places = {place for sweep in sweeps for place in sweep.places} | {setting.max}
    shares = {
        place: min(sweep.at(place).log - max(sweep.logs) for sweep in sweeps)
        for place in places
        if setting.allows(place)
        and all(sweep.covers(place) for sweep in sweeps)
        and _improves(sweeps, place, default)
    }
    near = [place for place in shares if shares[place] >= max(shares.values()) - WORTHWHILE]
    if near:
        chosen = min(near)
        telling = max(sweeps, key=lambda sweep: sweep.at(chosen).log - sweep.at(default).log)
        gain = telling.at(chosen).over(telling.at(default))
        reason = (
            f"For {_requests(telling)}, {label(chosen)} gives {gain.value:.2f} times the "
            f"default's rate ({gain.low:.2f} to {gain.high:.2f})."
        )
        yield proposal(name, chosen, reason, sweeps)
    else:
        yield proposal(name, default, _why_kept(sweeps, default, label), sweeps)


def _requests(sweep: Sweep) -> str:
    return f"{format_bytes(sweep.count('size'))} {sweep.op}s on {sweep.path}"


def _why_kept(sweeps: list[Sweep], default: int, label: Callable[[float], str]) -> str:
    worst = min(sweeps, key=lambda sweep: sweep.at(default).log - max(sweep.logs))
    share = worst.at(default).share_of(Rate(max(worst.logs), 0))
    least = max(sweep.least().value for sweep in sweeps)
    enough = f", and {label(least)} would be enough" if least < default else ""
    return (
        f"No other choice is clearly faster throughout: {label(default)} reaches {share} of the "
        f"best rate of {_requests(worst)}{enough}."
    )


def knob_proposals(models: Models) -> Iterator[Proposal]:
    def swept(probe: str) -> list[Sweep]:
        return [sweep for sweep in models.sweeps if sweep.probe == probe]

    for side in SIDES:
        posted = [sweep for sweep in swept("doorbell") if sweep.path.startswith(f"{side}-")]
        yield from _knob(f"doorbell_batch.{side}", posted, lambda n: f"a batch of {n:.0f}")
    yield from _knob("rdma.depth", swept("depth"), lambda n: f"a depth of {n:.0f}")
    for side in SIDES[1:]:
        served = [sweep for sweep in swept("skew") if sweep.path.endswith(f"-{side}")]
        yield from _knob(
            f"min_range_bytes.{side}", served, lambda n: f"a range of {format_bytes(n)}"
        )


def _standing(race: Race, at: int) -> str:
    share = race.by_engine[at].share_of(race.by_rdma[at])
    return f"at {format_bytes(race.sizes[at])} the DMA engine reaches {share} of RDMA's rate"


def _engine_from(race: Race, default: int) -> tuple[float | None, str]:
    """The threshold moves only if the default gives some size to the clearly slower of the two."""
    band, sizes, leads = race.band(), race.sizes, race.leads()
    below = band.start if band else len(sizes)
    wrong = [at for at in race.rdma_wins() if at < below and sizes[at] >= default]
    wrong += [at for at in race.engine_wins() if at in band and sizes[at] < default]
    if not wrong:
        return default, (
            f"From {format_bytes(sizes[0])} to {format_bytes(sizes[-1])}, no other threshold "
            "between RDMA and the DMA engine is clearly faster."
        )
    standing = _standing(race, max(wrong, key=lambda at: abs(leads[at])))
    if not band:
        return None, f"RDMA is never clearly behind, and {standing}."
    start = format_bytes(sizes[band.start])
    return sizes[band.start] if band.start else 0, f"RDMA is behind from {start} on; {standing}."


def _engine_until(race: Race) -> tuple[float | None, str]:
    band, leads = race.band(), race.leads()
    if not band:
        return None, "The DMA engine is nowhere clearly ahead of RDMA, so it has no lead to lose."
    if lost := [at for at in race.rdma_wins() if at >= band.stop]:
        end, standing = race.sizes[band.stop], _standing(race, min(lost, key=leads.__getitem__))
        return end, f"RDMA is ahead from {format_bytes(end)} on; {standing}."
    return None, f"RDMA does not clearly overtake the engine: {_standing(race, len(leads) - 1)}."


def _holds_up(series: list[Series], size: float) -> bool:
    collapses = (one.collapse_bytes.low for one in series if one.collapse_bytes)
    return any_covers(series, size) and size <= min(collapses, default=np.inf)


def _chunk(
    op: str, rdma: list[Series], engine: list[Series], band: tuple[float, float]
) -> Iterator[Proposal]:
    """Each size is judged on whichever of the two the thresholds give it to."""
    name = f"chunk_bytes.soc-host.{op}"
    setting, default = SETTINGS[name], float(SETTINGS[name].default_count)
    measured = rated_sizes(rdma + engine)
    rates, labels = {}, {}
    for size in sorted({*with_octaves(measured), default}):
        series, by = (engine, "the DMA engine") if band[0] <= size < band[1] else (rdma, "RDMA")
        if setting.allows(size) and _holds_up(series, size):
            rates[size] = envelope(series, [size])[0]
            labels[size] = f"a size of {format_bytes(size)} over {by}"
    # Sizes that all fall short of the default say nothing against it.
    if len(rates) > 1 and measured[-1] >= default:
        what = f"{op.removeprefix('dma_')}s of host memory"
        size, reason = choose(rates, default, labels, what, SIGMAS_AMONG_SIZES)
        carrier = engine if band[0] <= default < band[1] else rdma
        if any_covers(carrier, default) and default not in rates:
            reason = f"{reason.removesuffix('.')}, while the default lies past a collapse."
        yield proposal(name, size, reason, rdma + engine)


def replaces_core(models: Models, op: str) -> bool:
    """Whether RDMA carries what the engine does not, as the soc's core cannot reach host memory."""
    has_core = any(one.matches(engine="core") for one in dma_series(models.series, op))
    return not has_core and bool(rdma_series(models.series, op))


def carrier_proposals(models: Models, op: str) -> Iterator[Proposal]:
    race = Race.of(models.series, op)
    if not race:
        yield from _chunk(op, rdma_series(models.series, op), [], (np.inf, np.inf))
        return
    lower, upper = f"dma_min_bytes.soc-host.{op}", f"rdma_min_bytes.soc-host.{op}"
    start, why_start = _engine_from(race, SETTINGS[lower].default_count)
    end, why_end = _engine_until(race)
    yield proposal(lower, start, why_start, race.engine + race.rdma)
    yield proposal(upper, end, why_end, race.engine + race.rdma)
    band = np.inf if start is None else start, np.inf if end is None else end
    yield from _chunk(op, race.rdma, race.engine, band)
