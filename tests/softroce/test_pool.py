"""Two cards of a pool on real verbs. The host's device stands for the second one's."""

from dataclasses import replace

from guests import guest_testbed, run_in_guest

from nictune.harness.pool.jobs import rack_task


def test_shared_states_are_read_one_sided_while_their_lanes_move(guest):
    testbed = guest_testbed(guest)
    soc, host, client = (testbed.member(role) for role in ("soc", "host", "client"))
    testbed = replace(testbed, members=[soc, replace(host, name="soc2", role="soc"), client])
    stages = [[[[n, 0]], [[n, 0]], [[0, 0]], [[0, 0], [1, 0]]] for n in (0, 1)]
    plans = [{"at_us": 2_000_000 * n, "stages": own} for n, own in enumerate(stages)]
    app = {"plans": plans, "flows": 9, "shares": 1, "state_mib": 1, "depth": 64}
    task = rack_task(2, 1, [app], size=200, window_us=4_000_000, shared_cores=True, settings={})
    (outcome,) = run_in_guest(guest, testbed, "pool", [task], "tests/checked_pipeline")
    counts = outcome.metrics["client"]
    assert counts["passed"] == counts["entered"]
    assert counts["wrong_result"] == counts["gap"] == 0 < counts["moves"]
    assert any(outcome.metrics[card]["one_sided_fetches"] for card in ("soc", "soc2"))
