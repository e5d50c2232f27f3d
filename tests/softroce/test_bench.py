from contextlib import nullcontext

from nictune.harness.bench.catalog import named, open_rig
from nictune.harness.bench.pairs import compare
from nictune.harness.testbeds import softroce


def test_the_benchmarks_against_perftest_run(guest, monkeypatch):
    monkeypatch.setenv(softroce.GUEST_VARIABLE, guest.model_dump_json())
    monkeypatch.setattr(softroce, "running_guest", nullcontext)
    with open_rig(True) as rig:
        results = [compare(one, *one.measure(rig)) for one in named(["verbs", "sweep"])]
    assert all(min(one.ours, one.theirs) > 0 for one in results)
