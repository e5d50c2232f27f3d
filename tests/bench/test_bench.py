"""That the benchmarks run and are fair. Their figures are for `nictune bench` alone to show."""

import json
import os
import signal
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import pytest
from command import assert_refused, descendants, nictune, start
from nodes import wait_for

from nictune.harness.bench.catalog import BENCHMARKS, open_rig
from nictune.harness.bench.packets import Frames, Link
from nictune.harness.bench.pairs import Benchmark, Series, compare, interleaved
from nictune.harness.bench.rdma import spread
from nictune.harness.errors import NictuneError
from nictune.harness.workloads import KV_PEAK

HERE = [one.name for one in BENCHMARKS if not one.peer.startswith("ib_")]


def test_each_side_gets_its_best_setting_and_goes_first_in_turn():
    calls = []

    def side(name, **rates):
        return {w: lambda w=w: calls.append(f"{name} {w}") or rates[w] for w in rates}

    measure = interleaved(lambda _: (side("ours", a=3), side("peer", a=1, b=2)), pairs=3)
    assert measure(SimpleNamespace(is_quick=False)) == (Series("a", [3] * 3), Series("b", [2] * 3))
    assert calls[-6:] == ["ours a", "peer b", "peer b", "ours a", "ours a", "peer b"]


@pytest.mark.parametrize(("unit", "ratio"), [("Mpps", 4), ("s", 0.25)])
def test_a_ratio_above_1_means_that_we_are_better(unit, ratio):
    found = compare(Benchmark("b", "p", unit, 1, None), Series("", [2, 8]), Series("", [1, 1]))
    assert (found.ours, found.theirs, found.ratio) == (4, 1, pytest.approx(ratio))
    assert found.low < ratio < found.high


def test_the_spread_of_curves_is_relative_and_needs_two():
    assert spread([(2, 1), (2, 1.1), (4, 100), (4, 110), (8, 5)]) == pytest.approx(0.0674, rel=0.01)
    with pytest.raises(NictuneError, match="no two curves"):
        spread([(2, 1), (4, 1)])


def test_an_unknown_name_is_refused():
    assert_refused(nictune("bench", "kv", "speed"), "no benchmark 'speed'", "forward")


def test_those_without_a_guest_run_and_leave_nothing(cache):
    done = nictune("bench", *HERE, "--quick", "--json")
    assert done.returncode == 0, done.stderr
    results = json.loads(done.stdout)
    assert [one["name"] for one in results] == HERE
    for one in results:
        assert one["ratio"] == pytest.approx(one["ours"] / one["theirs"], rel=0.01)
        assert one["source"] == "software"
    assert not descendants(cache)


def test_sides_that_do_different_work_are_not_compared():
    with open_rig(True) as rig:
        link = Link(rig, Frames.REQUESTS, dict(KV_PEAK.parameters))
        link.side("kv")["bursts of 32"]()
        with pytest.raises(NictuneError, match="on average"):
            link.side("bench", part="echo")["bursts of 32"]()
        with pytest.raises(NictuneError, match="nictune-bench failed: the task needs a known"):
            link.side("bench", part="none")["bursts of 32"]()


@pytest.mark.parametrize(("number", "status"), [(signal.SIGTERM, 130), (signal.SIGKILL, -9)])
def test_a_stopped_run_leaves_no_process(cache, number, status):
    # A socket's path must be short, and pytest's are not.
    with (
        TemporaryDirectory() as scratch,
        start("nictune", "bench", "overhead", env=os.environ | {"TMPDIR": scratch}) as bench,
    ):
        wait_for(lambda: len(descendants(cache)) >= 3)
        bench.send_signal(number)
        assert bench.wait(60) == status
    wait_for(lambda: not descendants(cache))
