"""Reports and comparisons of runs with RDMA, and of those that version 0.1.0 stored."""

import json
import re

import pytest
import synthetic
import synthetic_rdma as rdma

from nictune.harness import analysis
from nictune.harness.comparison import compare_runs
from nictune.harness.report import content, words
from nictune.harness.report.figure import Plot
from nictune.harness.report.page import write_report
from nictune.harness.report.summary import summarize
from nictune.models import trials
from nictune.models.settings import RDMA_SETTINGS

TESTBED = {
    **{"name": "rack", "source": "hardware", "fingerprint": "f", "measured_at": "today"},
    **{"version": "0.1.0", "seed": 1, "quick": True, "settings": {}, "missing": [], "nodes": {}},
}
NODES = {
    "client2": {"verbs": {"device": "mlx5_3", "firmware": "24.39.1002", "memlock_bytes": -1}},
    "host": {"doca": {"missing": "no library"}},
    "soc": {"doca": {"version": "2.9", "engines": ["dma", "sha256"], "test_double": True}},
}
PROBLEM = {"node": "host", "check": "mtu", "severity": "warning", "problem": "a | <b>", "fix": "Up"}
CHECK = {
    **{"app": "kv", "workload": "peak", "metric": "mops", "default": 1, "tuned": 2, "ratio": 2},
    **{"low": 1.5, "high": 2.5, "verdict": "better", "pairs": 8, "shared_cores": False},
}


@pytest.fixture(autouse=True)
def _blank_images(monkeypatch):
    """Drawing takes most of a report's time, and one test does it for all."""
    monkeypatch.setattr(Plot, "image", lambda plot, kind: b"")


def store(path, **members):
    path.write_text(json.dumps({"format": 1, **members}))


def make_run(path, points, seed=0, **testbed):
    path.mkdir(exist_ok=True)
    rows = rdma.table(points, reps=3, seed=seed)
    (path / "measurements.csv").write_text(synthetic.csv_text(rows))
    store(path / "testbed.json", **TESTBED | testbed)
    return path


def texts(run):
    return [path.read_text() for path in write_report(run, markdown=True)]


@pytest.fixture(scope="module")
def card(tmp_path_factory):
    def pauses(one):
        return 5 * (one["probe"] == "doorbell" and one["doorbell"] == 64)

    points = rdma.counting(rdma.card(), pause_frames=pauses, lost=lambda one: 0)
    run = make_run(tmp_path_factory.mktemp("card"), points, nodes=NODES, problems=[PROBLEM])
    analysis.fit(run)
    return run


def test_both_reports_tell_all_that_the_probes_found(card):
    page, markdown = texts(card)
    for expected in (
        words.BACK_ENDS.partition("back ends")[2],
        "DOCA on soc is a TEST DOUBLE",
        "missing: no library",
        "24.39.1002",
        "unlimited",
        "9.798 MiB",
        "Only one client machine ran",
        "opposite directions",
        "Cross-check with perftest",
        "These never rose: losses. The devices do not count: ECN marks, retransmits.",
        "doorbell_batch.soc",
    ):
        assert expected in page
        assert expected in markdown
    assert "a | &lt;b&gt;" in page
    assert "| host | mtu | warning | a \\| &lt;b&gt; | Up |" in markdown
    assert re.search(r"\| soc-host \| read \| 64 B \| 16 \(8 to 16, pause frames rose\)", markdown)
    for path in rdma.PATHS:
        for op in ("read", "write", "send", "send, ud", "atomic"):
            assert re.search(rf"\| {path} \| {op} \| [\d.]+ µs", markdown)


def test_the_first_screen_names_the_best_figures_and_the_doubts(card):
    report = content.gather(card)
    good, offload, _, gains, sure = (" ".join(one.sentences) for one in summarize(report))
    peaks = [one for one in report.models.find("peak_gbps") if one.path.startswith("client-")]
    assert words.finding(max(peaks, key=lambda one: one.value)) in good.partition("Between")[0]
    assert "Past 1 MiB, throughput may collapse (dma_read on soc-host)" in good
    assert offload.startswith("Unknown")
    assert gains == "Unknown: no app has run with them."
    for doubt in ("not verified", "a quick tune", "pause frames rose", "the doctor's warnings (1)"):
        assert doubt in sure


def test_the_first_screen_offers_only_a_tuning_that_is_stored(tmp_path):
    make_run(tmp_path, rdma.doorbell("soc-host", lambda n: min(n, 8)))
    assert "nictune fit writes" in summarize(content.gather(tmp_path))[2].sentences[-1]
    analysis.fit(tmp_path)
    assert summarize(content.gather(tmp_path))[2].sentences == [
        "Changed for the apps: doorbell_batch.soc = 8."
    ]


def test_the_first_screen_hides_no_loss_behind_gains(tmp_path):
    make_run(tmp_path, synthetic.echo("host-soc", 0.02, 4))
    checks = [CHECK | {"ratio": ratio} for ratio in (2, 5, 3, 4)]
    checks.append(CHECK | {"app": "replicate", "ratio": 0.5, "verdict": "worse", "pairs": 3})
    verification = {"source": "hardware", "confidence": 0.95, "checks": checks}
    store(tmp_path / "verification.json", **verification, settings=analysis.fit(tmp_path).values())
    *_, gains, sure = summarize(content.gather(tmp_path))
    assert re.search(
        r"in 4 of 5 checks \[hardware]: .* 5\.00×, .* 4\.00×, .* 3\.00×, and 1 more",
        gains.sentences[0],
    )
    assert gains.sentences[1] == "Worse in 1: replicate peak rate 0.50×."
    assert "at least 3 fresh pairs" in sure.sentences[1]
    for text in texts(tmp_path):
        assert text.index("Worse in 1") < text.index("What tuning gained")


def test_other_plots_do_not_crowd_out_the_rdma_ones(card, monkeypatch):
    monkeypatch.undo()
    assert not content.gather(card).has_more_plots
    sections = content.gather(card, 13).sections()
    assert len(sections["RDMA on all paths"]) == 8
    knobs = {plot.x_label for plot in sections["Doorbells, depth and skew"]}
    assert knobs == {"requests in a doorbell", "requests in flight", "address range"}
    assert len(sections["RDMA against DMA"]) == len(sections["DMA"]) == 1
    assert all(b"</svg>" in plots[-1].image("svg") for plots in sections.values())


def test_a_plain_nic_says_why_nothing_was_verified(tmp_path):
    make_run(tmp_path, rdma.curve("client-host", "read"))
    (tmp_path / "trials.csv").write_text(",".join([*trials.COLUMNS, "shared_cores"]) + "\n")
    verification = {"source": "hardware", "confidence": 0.95, "checks": []}
    store(tmp_path / "verification.json", **verification, settings=analysis.fit(tmp_path).values())
    for text in texts(tmp_path):
        assert "not verified: the apps need a soc" in text
        assert "What tuning gained" not in text
        assert "The devices have no counters" in text


def without(names, document):
    if isinstance(document, list):
        return [without(names, item) for item in document]
    if isinstance(document, dict):
        return {key: without(names, own) for key, own in document.items() if key not in names}
    return document


def test_a_folder_from_before_rdma_opens_whole_and_shows_nothing_of_it(tmp_path):
    make_run(tmp_path, synthetic.echo("host-soc", 0.02, 4))
    settings = without(RDMA_SETTINGS, analysis.fit(tmp_path).values())
    fresh = analysis.load_models(tmp_path)
    newer = ("sweeps", "sharing", "crosschecks", "counted", "rises", "disturbed", "note")
    store(tmp_path / "models.json", **without(newer, fresh.model_dump(mode="json")))
    assert analysis.load_models(tmp_path) == fresh

    verification = {"source": "simulated", "confidence": 0.95, "checks": [CHECK]}
    store(tmp_path / "verification.json", **verification, settings=settings)
    for text in texts(tmp_path):
        assert "What tuning gained" in text
        assert "had been run on a SmartNIC" in text
        assert not re.search("not verified|doorbell_batch|rdma_min|Network counters", text)
    store(tmp_path / "verification.json", **verification, settings=settings | {"port.burst": 2})
    assert "was of other values" in texts(tmp_path)[0]


def test_two_cards_compare_point_by_point(tmp_path):
    def points(soc_gain, refined_bytes):
        yield from rdma.doorbell("soc-host", lambda n: soc_gain if n == 64 else 1)
        yield from rdma.together()
        yield from rdma.skew("client-soc", "read", lambda span: span**0.1)
        for clients in (1, 2):
            sizes = [*rdma.SIZES, refined_bytes]
            yield from rdma.curve("client-host", "read", 9 * clients, sizes=sizes, clients=clients)

    first = make_run(tmp_path / "a", rdma.counting(points(4, 1536), lost=lambda one: 0))
    second = make_run(tmp_path / "b", rdma.counting(points(2, 3072), lost=lambda one: 1), seed=1)
    result = compare_runs([first, second], 5)
    (slower,) = result.too_slow
    assert (slower.probe, slower.count("doorbell"), slower.disturbed) == ("doorbell", 64, ["lost"])
    assert slower.ratio == pytest.approx(0.5, rel=0.05)
    assert not result.runs[1].lacks
    assert result.runs[1].compared == result.runs[0].compared
