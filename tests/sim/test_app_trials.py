"""The runs in which an actor app judges the scheduler's thresholds."""

from simulations import card_testbed, simulate

from nictune.harness.apps.trials import scheduler_trials


def test_the_actors_have_moved_before_the_window():
    testbed = card_testbed()
    settings = {"scheduler.mean_thresh_us": 0.001}
    task = scheduler_trials(testbed, quick=False).task(settings=settings, window_us=100)
    (outcome,) = simulate(testbed, "analytics", [task])
    # The filter, the counters and the ranker.
    assert outcome.metrics["host"]["actors"] == task["counters"] + 2
