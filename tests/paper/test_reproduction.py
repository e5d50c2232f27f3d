"""The claims follow from the runs, and so from the card."""

import csv
import re
import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path

import pytest
from command import BIN

from nictune.harness.doctor.visit import Visit
from nictune.harness.errors import InputError
from nictune.harness.paper import bench, sensitivity, steps
from nictune.harness.paper.claims import load_claims
from nictune.harness.paper.evidence import Evidence, NotRunError
from nictune.harness.paper.experiment import Run
from nictune.harness.paper.judge import judge_paper
from nictune.harness.paper.measure import measure
from nictune.harness.paper.offpath import OFFPATH, paths
from nictune.harness.paper.papers import PAPERS
from nictune.harness.paper.report import write_results
from nictune.harness.paper.reproduction import Reproduction
from nictune.harness.paper.request import Request
from nictune.harness.paths import ROOT
from nictune.harness.sim.cards import changed, load_card
from nictune.harness.testbeds.choice import Choice
from nictune.harness.testbeds.simulated import simulated_testbed

CARDS = bench.simulated_cards(OFFPATH, None)
MISSED_THOUGH_IMPLIED = ("ipipe.ipsec-25g", "fairnic.zip-hog", "meili.upf")
pytestmark = pytest.mark.usefixtures("programs")


def evidence_of(cards, *names):
    """The other experiments are left out."""
    runs = []
    for experiment, card in OFFPATH.runs:
        runs.append(Run(experiment=experiment.name, card=card, absent="left out"))
        if experiment.name in names:
            testbed = bench.simulated_bench(cards[card], experiment)
            with tempfile.TemporaryDirectory(prefix="nictune-test-") as scratch:
                runs[-1] = measure(experiment, card, testbed, Path(scratch), "claims", seed=1)
    return Evidence(runs, "bluefield2", cards)


def own_card(tmp_path, text):
    (tmp_path / "own.yaml").write_text(f"extends: bluefield2\n{text}\n")
    return bench.simulated_cards(OFFPATH, f"sim:{tmp_path / 'own.yaml'}")


def read_csv(path):
    with path.open() as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize(
    ("change", "experiment", "moved", "unmoved"),
    [
        ("pcie: {switch_ns: 900}", "latency", ["read-tax", "soc-read-lat"], ["rnic-read-lat"]),
        ("pcie: {gbps: 128}", "directions", ["intra-bw", "duplex-bw", "a1-bound"], ["packets"]),
        ("soc: {collapse_bytes: 4000000}", "large", ["large-read"], ["host-pps", "intra-pps"]),
    ],
)
def test_claims_move_with_the_card(tmp_path, change, experiment, moved, unmoved):
    before, after = (
        judge_paper(OFFPATH, evidence_of(cards, experiment))
        for cards in (CARDS, own_card(tmp_path, change))
    )
    for name in (f"offpath.{one}" for one in moved):
        assert abs(after[name].value / before[name].value - 1) > 0.2
        assert before[name].verdict == "input" or after[name].verdict != before[name].verdict
    for name in (f"offpath.{one}" for one in unmoved):
        assert after[name].value == pytest.approx(before[name].value, rel=0.01)


def test_a_card_without_a_collapse_has_no_bandwidth_after_it(tmp_path):
    cards = own_card(tmp_path, "soc: {collapse_bytes: null}")
    assert judge_paper(OFFPATH, evidence_of(cards, "large"))["offpath.collapsed-bw"].value is None


def test_a_prediction_that_calibrates_the_card_becomes_an_input(tmp_path):
    cards = own_card(tmp_path, "soc: {link_ns: {value: 60, input: offpath.soc-read-lat}}")
    one = judge_paper(OFFPATH, evidence_of(cards, "latency"))["offpath.soc-read-lat"]
    assert (one.claim.kind, one.verdict) == ("input", "input")
    assert "soc.link_ns" in one.reason


def test_sensitivity_marks_the_verdicts_that_flip(tmp_path):
    paper = replace(OFFPATH, experiments=[e for e in OFFPATH.experiments if e.name == "directions"])
    base = evidence_of(CARDS, "directions")
    variants = list(sensitivity.variants(paper, base, "pcie.efficiency", seed=1))
    flags = {"quick": True, "sensitivity": True, "install": False}
    request = Request(testbed=None, card=None, paper=None, seed=1, identity="", **flags)
    write_results(tmp_path, request, {"offpath": base}, variants)

    reasons = {row["id"]: row["reason"] for row in read_csv(tmp_path / "claims.csv")}
    assert "not-reproduced with pcie.efficiency −30 %" in reasons["offpath.intra-bw"]
    flipped = {row["id"] for row in read_csv(tmp_path / "sensitivity.csv") if row["flips"] == "1"}
    assert flipped == {name for name, reason in reasons.items() if "an assumption" in reason}
    assert "offpath.packets" not in flipped


def test_only_assumed_parameters_are_varied_and_stay_in_range():
    names = sensitivity.assumed_parameters(OFFPATH, CARDS)
    assert {"nic.dma_tags", "soc.link_ns"} <= set(names)
    assert not {"nic.mops", "soc.cores", "clients.count", "pcie.counters"} & set(names)

    def values(name):
        cards = (sensitivity.varied(CARDS["bluefield2"], name, f) for f in sensitivity.FACTORS)
        return [card and card.parameters[name].value for card in cards]

    assert values("nic.dma_tags") == [179, 333]
    assert values("network.mtu_bytes") == [2048, None]


@pytest.mark.parametrize("name", ["latency", "dma"])
def test_what_an_experiment_calls_unused_changes_nothing(name):
    experiment = next(one for one in paths.EXPERIMENTS if one.name == name)
    card = CARDS["bluefield2"]
    numbers = {n: p.value for n, p in card.parameters.items() if type(p.value) in (int, float)}
    other = changed(
        card, card.name, {n: 2 * v for n, v in numbers.items() if not experiment.uses(n)}
    )
    before, after = (evidence_of(CARDS | {"bluefield2": one}, name) for one in (card, other))
    assert other.hardware != card.hardware
    assert before.runs == after.runs


def test_a_real_card_stands_only_for_its_like(monkeypatch):
    real = replace(simulated_testbed(load_card("bluefield2")), source="hardware")
    monkeypatch.setattr(Choice, "ready", lambda *_: real)
    checkup = bench.Checkup(visits={"server": Visit()})
    assert bench.real_bench(OFFPATH, "bluefield2", "rack.yaml", checkup) is real
    with pytest.raises(NotRunError, match="a plain RDMA NIC"):
        bench.real_bench(OFFPATH, "connectx6", "rack.yaml", checkup)


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ({"paper": "ofpath"}, "choose from offpath, ipipe"),
        ({"testbed": "local", "sensitivity": True}, "simulated card"),
        ({"testbed": "sim:nothing"}, "no card"),
        ({}, "holds a tune"),
    ],
)
def test_a_bad_configuration_is_refused(tmp_path, config, words):
    (tmp_path / "measurements.csv").touch()
    with pytest.raises(InputError, match=words):
        Reproduction.from_config({"out": str(tmp_path), **config})


def test_a_testbed_without_rdma_gets_only_the_formulas(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    reproduction = Reproduction.from_config({"testbed": "local", "out": "."})
    journal = reproduction.journal()
    for path in reproduction.run_paths(journal):
        path.parent.mkdir(parents=True, exist_ok=True)
    steps.begin(journal, reproduction.request.model_dump_json())
    for paper in PAPERS.values():
        for experiment, card in paper.runs:
            steps.run_experiment(journal, paper.name, experiment.name, card)
    steps.report(journal)
    rows = {row["id"]: row for row in read_csv(tmp_path / "claims.csv")}
    ran = {(r["kind"], r["source"], r["verdict"]) for r in rows.values() if r["value"]}
    counted = ("prediction", "software", "reproduced")  # Floem's lines
    assert ran == {("formula", "imported", "reproduced"), counted}
    assert "needs an RDMA card with a soc" in rows["offpath.kv-a4"]["reason"]
    assert reproduction.journal() == journal
    earlier, later = (tmp_path / "claims.csv").read_bytes(), Reproduction.from_config({"out": "."})
    assert later.journal() != journal

    steps.begin(journal, later.request.model_dump_json())
    assert (tmp_path / "history/1/claims.csv").read_bytes() == earlier
    assert not (tmp_path / "points.csv").exists()


def test_the_workflow_judges_every_claim(tmp_path):
    command = [BIN / "snakemake", "reproduce-paper", "--config", f"out={tmp_path}", "quick=true"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
    rows = read_csv(tmp_path / "claims.csv")
    assert list(rows[0]) == ["id", "kind", "source", "value", "verdict", "reason"]
    assert [(r["id"], r["kind"]) for r in rows] == [(c.id, c.kind) for c in load_claims().values()]
    for row in rows:
        claim = load_claims()[row["id"]]
        assert row["verdict"] != "not-run", row
        assert row["source"] == ("software" if claim.unit == "lines" else "simulated")
        if claim.kind in ("formula", "implied"):
            assert (row["verdict"] == "reproduced") == (claim.id not in MISSED_THOUGH_IMPLIED), row
        elif row["verdict"] == "input" and claim.low is None:
            assert float(row["value"]) == pytest.approx(1, abs=0.05), row
        elif row["verdict"] == "input":
            high = claim.low if claim.form == "pair" else claim.high
            assert 0.95 * claim.low <= float(row["value"]) <= 1.05 * high, row
    # Each miss has its reason, and no reason outlives its miss.
    missed = {row["id"] for row in rows if row["verdict"] in ("direction", "not-reproduced")}
    assert missed == {name for paper in PAPERS.values() for name in paper.misses}

    figures = sorted((tmp_path / "figures").iterdir())
    numbers = {n: [int(one.stem[-2:]) for one in figures if n in one.stem] for n in PAPERS}
    assert numbers["offpath"] == [3, 5, *range(7, 14), 15, 17, 18]
    assert numbers["ipipe"] == [*range(2, 6), *range(7, 11), *range(13, 19)]
    assert numbers["floem"] == [45]
    assert numbers["fairnic"] == [1, 2, 3, 4, 9, 10, 11, 12]
    assert numbers["meili"] == list(range(9, 18))
    assert all(">simulated<" in one.read_text() for one in figures)
    page = (tmp_path / "report.html").read_text()
    assert page.count("<img") == len(figures)
    assert not re.search(r'(src|href)="(?!data:|#)', page)
    assert '<td class="number">pcie1<td class="number">2560' in page
