"""Section 5.2: the disaggregated key-value store, with Figures 17 and 18."""

from collections.abc import Iterator
from typing import Any

from nictune.harness.case_studies import rkvs
from nictune.harness.case_studies.rkvs import COMBINED
from nictune.harness.jobs import Outcome
from nictune.harness.paper.evidence import Curve, Evidence
from nictune.harness.paper.experiment import Experiment, Point
from nictune.harness.paper.offpath.paths import RNIC, SNIC
from nictune.harness.paper.paper import Figure, Panel, Reading
from nictune.harness.sim.cards import SimulatedCard, changed
from nictune.harness.testbed import Testbed

NAME = "store"
LABELS = {one: one.upper() for one in rkvs.ALTERNATIVES} | {"a5": "A5 send", "a5_read": "A5 read"}
ALONE, PEAK, LOAD = "one request", "peak", "rising load"
LATENCY = "latency_mean_us"
PLAIN = "plain NIC"
UNUSED = ("clients.cores", "accelerators.*", "*aes_gcm*", "*sha256*", "*regex*", "*flate*")
# The paper batches doorbells, and its requesters run 12 threads. A get costs a client several
# times a probe's request, so the shipped card's few client cores would bind first.
SETTINGS = {f"doorbell_batch.{side}": 16 for side in ("client", "host", "soc")}
CLIENT_CORES = 12
AS_IN_PAPER: dict[str, Any] = {"datagrams": True, "may_fail": True}


def _with_whole_clients(card: SimulatedCard) -> SimulatedCard:
    return changed(card, card.name, {"clients.cores": CLIENT_CORES})


def _points(testbed: Testbed) -> Iterator[Point]:
    for alternative in rkvs.SINGLE if testbed.has_soc else ["a1"]:
        # As in the paper, A5 alone is asked only for the keys that the soc holds.
        store = rkvs.PAPER_ALL_HITS if alternative.startswith("a5") else rkvs.PAPER
        alone = rkvs.latency_task(testbed, alternative, store, **AS_IN_PAPER)
        peak = rkvs.peak_task(testbed, alternative, store, **AS_IN_PAPER, settings=SETTINGS)
        for group, task in ((ALONE, alone), (PEAK, peak)):
            judged = alternative == "a5" or (group == PEAK and alternative not in ("a2", "a3"))
            yield Point(group, "gets", LABELS[alternative], task, judged, sketches=True)
    most = len(testbed.clients)
    for alternative in ("a1", "a4", COMBINED) if testbed.has_soc else ["a1"]:
        for clients in range(1, most + 1):
            task = rkvs.peak_task(
                testbed, alternative, clients=clients, **AS_IN_PAPER, settings=SETTINGS
            )
            judged, sketches = alternative == COMBINED, clients in (1, 3, most)
            yield Point(LOAD, LABELS[alternative], clients, task, judged, sketches)


def _metrics(outcome: Outcome) -> dict[str, float]:
    return {"mops": rkvs.total(outcome), LATENCY: rkvs.latency_us(outcome)}


EXPERIMENT = Experiment(
    NAME, (SNIC, RNIC), rkvs.PROGRAM, _points, _metrics, UNUSED, _with_whole_clients
)


def _peak(e: Evidence, alternative: str, card: str = SNIC) -> float:
    return e.at(NAME, PEAK, "gets", LABELS[alternative], "mops", card)


def _combined(e: Evidence) -> float:
    """More clients crowd out the one that uses A5, so the peak need not come last."""
    counts = e.curves(NAME, LOAD, "mops").get(LABELS[COMBINED], [1])
    return max(e.at(NAME, LOAD, LABELS[COMBINED], clients, "mops") for clients in counts)


READINGS: dict[str, Reading] = {
    "offpath.kv-a5-lat": lambda e: [e.at(NAME, ALONE, "gets", LABELS["a5"], LATENCY)],
    "offpath.kv-a5-send": lambda e: [_peak(e, "a5")],
    "offpath.kv-a5-read": lambda e: [_peak(e, "a5_read")],
    "offpath.kv-a4": lambda e: [_peak(e, "a4")],
    "offpath.kv-a4a5": lambda e: [_combined(e)],
    "offpath.kv-gain": lambda e: [_combined(e) / _peak(e, "a1", RNIC)],
    "offpath.kv-gain-a1": lambda e: [_combined(e) / _peak(e, "a1")],
}


def _bars(e: Evidence, group: str, metric: str) -> dict[str, Curve]:
    plain = e.curves(NAME, group, metric, RNIC).get("gets")
    own = e.curves(NAME, group, metric).get("gets", {})
    return {"gets": ({PLAIN: plain["A1"]} if plain else {}) | own}


def _under_load(e: Evidence, metric: str) -> dict[str, Curve]:
    plain = e.curves(NAME, LOAD, metric, RNIC)
    return ({PLAIN: plain["A1"]} if plain else {}) | e.curves(NAME, LOAD, metric)


def figures(e: Evidence) -> Iterator[Figure]:
    panels = [
        Panel(ALONE, "", "mean latency (µs)", _bars(e, ALONE, LATENCY)),
        Panel(PEAK, "", "Mop/s", _bars(e, PEAK, "mops")),
    ]
    yield Figure(17, "Gets by each alternative", panels, "YCSB C. A5 always hits.")
    mops = _under_load(e, "mops")
    panels = [
        Panel("latency", "Mop/s", "mean latency (µs)", _under_load(e, LATENCY), places=mops),
        Panel("rate", "clients", "Mop/s", mops),
    ]
    yield Figure(18, "YCSB C from ever more clients", panels, "In A4+A5, one client uses A5.")
