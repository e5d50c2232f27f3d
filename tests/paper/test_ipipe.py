"""iPipe's claims follow from the runs, and the framework has what its apps need."""

import re
import tempfile
from dataclasses import replace
from pathlib import Path

import pytest

from nictune.harness.doctor.visit import Visit
from nictune.harness.paper import bench
from nictune.harness.paper.drawing import figure_svg
from nictune.harness.paper.evidence import Evidence, NotRunError
from nictune.harness.paper.experiment import Experiment, Point, Run
from nictune.harness.paper.ipipe import IPIPE, probing, scheduler
from nictune.harness.paper.ipipe.cards import CN2350, STINGRAY
from nictune.harness.paper.judge import judge_paper
from nictune.harness.paper.measure import measure
from nictune.harness.paper.paper import Figure, Panel
from nictune.harness.sim.cards import changed
from nictune.harness.sweeps.points import memory_point, timed
from nictune.harness.testbeds.choice import Choice
from nictune.harness.testbeds.simulated import simulated_testbed

CARDS = bench.simulated_cards(IPIPE, None)
pytestmark = pytest.mark.usefixtures("programs")


def run_of(experiment, card, wanted=lambda point: True):
    only = replace(experiment, points=lambda testbed: filter(wanted, experiment.points(testbed)))
    with tempfile.TemporaryDirectory(prefix="nictune-test-") as scratch:
        testbed = bench.simulated_bench(card, only)
        return measure(only, card.name, testbed, Path(scratch), "full", seed=1)


def experiment_of(name, card):
    return next(one for one, own in IPIPE.runs if (one.name, own) == (name, card))


def judged(changes, series):
    """On a changed CN2350, from the claims' points of those series alone."""
    card = changed(CARDS[CN2350], CN2350, changes)
    runs = [Run(experiment=one.name, card=own, absent="left out") for one, own in IPIPE.runs]
    runs.append(
        run_of(experiment_of(probing.NAME, CN2350), card, lambda p: p.judged and p.series in series)
    )
    return judge_paper(IPIPE, Evidence(runs, CN2350, CARDS | {CN2350: card}))


def test_a_flat_cost_for_packets_misses_the_input_and_the_prediction():
    found = judged({"soc.receive_gbps": None, "soc.receive_ns": 2030}, ("1024 B", "1500 B"))
    assert found["ipipe.cores-1500"].value == 2
    assert (found["ipipe.cores-1024"].value, found["ipipe.cores-1024"].verdict) == (
        3,
        "not-reproduced",
    )


def test_cores_that_never_fill_the_link_give_no_count():
    found = judged({"soc.cores": 2}, ("512 B",))["ipipe.cores-512"]
    assert found.verdict == "not-run"
    assert "still rises" in found.reason


def test_dma_reads_and_writes_have_rates_of_their_own():
    own, alike = (judged(c, ("read", "write")) for c in ({}, {"dma.read_gbps": None}))
    assert own["ipipe.dma"].values == pytest.approx([1.4, 2.1], rel=0.03)
    assert own["ipipe.dma-small"].values == pytest.approx([6.0, 8.7], rel=0.03)
    assert alike["ipipe.dma"].values == pytest.approx([2.1, 2.1], rel=0.03)


@pytest.mark.parametrize("card", [CN2350, STINGRAY])
def test_load_is_the_share_of_core_time_and_rivals_get_the_same(card):
    def wanted(point):
        return (point.group, point.x) == (scheduler.BIMODAL, 70) and point.series != "hybrid"

    run = run_of(experiment_of(scheduler.NAME, card), CARDS[card], wanted)
    fcfs, drr = (sample.metrics for sample in run.samples)
    assert fcfs[scheduler.BUSY] == pytest.approx(70, abs=2.5)
    assert fcfs["mops"] == pytest.approx(drr["mops"], rel=0.003)


def test_an_experiment_has_its_servers_and_each_point_its_program():
    load = {"threads": 1, "depth": 4, "batch": 1, "rate_per_s": 0, "shared_cores": False}
    times = {"warmup_us": 100, "window_us": 200, "timeout_s": 60}
    mix = dict.fromkeys(("short_ns", "long_ns", "long_ppm", "exponential", "mixed"), 0)
    points = [
        Point("", "three", 0, {"kind": "scheduler", **load, **times, **mix}, True, program="probe"),
        Point(
            "",
            "one",
            0,
            timed(memory_point("soc", 4096), 40) | {"servers": 1},
            True,
            False,
            "probe",
        ),
    ]

    def socs(outcome):
        return {"socs": sum(n.startswith("soc") and bool(m) for n, m in outcome.metrics.items())}

    experiment = Experiment("several", (CN2350,), "kv", lambda _: points, socs, servers=3)
    assert [one.metrics["socs"] for one in run_of(experiment, CARDS[CN2350]).samples] == [3, 1]


def test_a_real_card_stands_for_the_first_card_alone(monkeypatch):
    real = replace(simulated_testbed(CARDS[STINGRAY]), source="hardware")
    monkeypatch.setattr(Choice, "ready", lambda *_: real)
    checkup = bench.Checkup(visits={"server": Visit()})
    three = bench.real_bench(IPIPE, CN2350, "rack.yaml", checkup, servers=3)
    assert [one.name for one in three.members if one.role == "soc"] == ["soc", "soc2", "soc3"]
    with pytest.raises(NotRunError, match="none for its stingray"):
        bench.real_bench(IPIPE, STINGRAY, "rack.yaml", checkup)


@pytest.mark.parametrize(("stacked", "labels"), [(True, {"33.3"}), (False, {"11.1", "22.2"})])
def test_stacked_bars_show_their_sum_and_grouped_bars_their_own(stacked, labels):
    panel = Panel("", "", "", {"first": {"a": 11.1}, "second": {"a": 22.2}}, stacked=stacked)
    image = figure_svg(Figure(1, "", [panel]), "simulated").decode()
    assert set(re.findall(r">(\d\d\.\d)<", image)) == labels
