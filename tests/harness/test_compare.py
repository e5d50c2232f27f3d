import json

import numpy as np
import pytest
from command import assert_refused, nictune
from corpus import CORPUS, needs_corpus
from perftest_logs import SIZES, bandwidth, banner, card, latency

from nictune.harness import comparison
from nictune.harness.analysis import load_models
from nictune.harness.comparison import compare_runs
from nictune.harness.importers.merge import import_files
from nictune.harness.importers.result import Defaults


@pytest.fixture
def make_run(tmp_path):
    rng = np.random.default_rng(0)

    def make(name, gbps_of=None, noise=0.015, text=None, **settings):
        def noisy(size):
            return (gbps_of or card())(size) * np.exp(rng.normal(0, noise))

        (tmp_path / "log").write_text(text or banner(**settings) + bandwidth(noisy))
        import_files([tmp_path / "log"], tmp_path / name, Defaults())
        return tmp_path / name

    return make


@pytest.mark.parametrize("noise", [0.01, 0.08])
def test_noise_alone_is_seldom_flagged(make_run, noise, monkeypatch):
    # No difference is found from the models, whose fitting would take half of the time.
    fitted = []

    def first_models(path):
        fitted[:] = fitted or [load_models(path)]
        return fitted[0]

    monkeypatch.setattr(comparison, "load_models", first_models)
    flagged = [
        compare_runs(
            [make_run(f"a{n}", noise=noise), make_run(f"b{n}", noise=noise)], 0
        ).differences
        for n in range(30)
    ]
    assert sum(map(bool, flagged)) <= 3


def test_a_change_is_found_at_the_sizes_that_it_touches(make_run):
    runs = [make_run("before"), make_run("after", card(4, 88), device="other", mtu=1024)]
    (found,) = compare_runs(runs, None).differences
    assert (found.verdict, found.from_bytes, found.to_bytes) == ("worse", 4096, 2**23)
    assert found.low < 88 / 98 < found.high


def test_fail_if_slower_sets_the_exit_status(make_run):
    before, after = make_run("before"), make_run("after", card(4, 88))
    failed = nictune("compare", before, after, "--fail-if-slower", 5)
    assert failed.returncode == 1
    assert failed.stderr.endswith(
        "after is more than 5 % slower: write on client-host, gbps, 4 KiB to 8 MiB\n"
    )
    assert "worse, 0.9" in failed.stdout
    assert nictune("compare", before, after, "--fail-if-slower", 20).returncode == 0
    better = nictune("compare", after, before, "--fail-if-slower", 5, "--json")
    assert better.returncode == 0
    assert json.loads(better.stdout)["differences"][0]["verdict"] == "better"


def test_a_local_collapse_is_not_averaged_away(make_run):
    sick = make_run("sick", lambda size: card()(size) * (0.7 if size >= 2**22 else 0.97))
    (slow,) = compare_runs([make_run("well"), sick], 20).too_slow
    assert slow.from_bytes == 2**22


def test_a_dip_at_one_size_counts_but_a_cold_first_row_does_not(make_run):
    dipped = make_run("dipped", lambda size: card()(size) * (0.4 if size in (2, 16384) else 1))
    (slow,) = compare_runs([make_run("well"), dipped], 5).too_slow
    assert (slow.from_bytes, slow.to_bytes) == (16384, 16384)
    asked = ("--path", "client-host", "--op", "write", "--metric", "gbps", "--size", 16384)
    assert "far off the curve" in nictune("predict", dipped, *asked).stdout


def test_a_run_that_died_part_way_cannot_pass(make_run):
    whole = make_run("whole")
    cut = make_run("cut", text=banner() + bandwidth(card(), SIZES[:10]))
    result = nictune("compare", whole, cut, "--fail-if-slower", 5)
    assert result.returncode == 2
    assert "cut lacks write on client-host, gbps, 2 KiB to 8 MiB" in result.stderr
    assert not compare_runs([cut, whole], 5).runs[1].lacks
    make_run("cut", title="RDMA_Read BW Test")
    assert [gap.op for gap in compare_runs([cut, whole], 5).runs[1].lacks] == ["read"]


def test_every_card_of_a_node_is_held_to_the_one_baseline(make_run):
    make_run("node")
    runs = [make_run("golden"), make_run("node", card(4, 40), device="nic_1")]
    assert {one.conditions["device"] for one in compare_runs(runs, 5).too_slow} == {"nic_1"}


def test_higher_latency_is_slower(make_run):
    head = banner("RDMA_Read Latency Test", depth=1)
    runs = [
        make_run(str(us), text=head + latency(lambda size, us=us: us + size / 1e4)) for us in (5, 6)
    ]
    assert compare_runs(runs, 10).too_slow[0].metric == "latency_p50_us"
    assert not compare_runs(runs[::-1], 10).too_slow


def test_a_single_value_shows_only_a_gross_change(make_run):
    runs = [make_run(str(g), text=banner() + bandwidth(card(4, g), [65536])) for g in (98, 94, 50)]
    result = compare_runs(runs, 1)
    assert [one.run for one in result.too_slow] == [str(runs[2])]
    assert result.runs[1].without_noise == 1


def test_with_many_runs_the_odd_one_is_named_even_as_the_baseline(make_run):
    runs = [make_run("odd", card(4, 80)), *(make_run(f"card{n}") for n in range(6))]
    assert {(one.run, one.verdict) for one in compare_runs(runs, None).outliers} == {
        (str(runs[0]), "worse")
    }


def test_unlike_workloads_are_not_compared(make_run):
    result = nictune("compare", make_run("one"), make_run("eight", qps=8), "--fail-if-slower", 5)
    assert_refused(result, "shares no path, operation, workload and size")


@needs_corpus
def test_real_bios_settings_that_matter_are_the_outliers(tmp_path):
    runs = []
    for path in sorted(CORPUS.glob("perftest/cx7-moc/bios/*.log")):
        runs.append(tmp_path / path.stem[-5:])
        import_files([path], runs[-1], Defaults())
    result = compare_runs(runs, None)
    # At 1 KiB these three read 5.71, 4.87 and 4.87 µs, and the other four 5.22 to 5.25.
    expected = {("01000", "worse"), ("10000", "better"), ("11111", "better")}
    for found in (result.outliers, result.differences):
        assert {(one.run[-5:], one.verdict) for one in found} == expected
