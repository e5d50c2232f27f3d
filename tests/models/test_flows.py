"""The forecast of a flow's design, on paths whose costs are known."""

from dataclasses import replace

import pytest
from synthetic import rows

from nictune.models.fit import fit_models
from nictune.models.flows import Demand, Forecast, Paths, Stage, first_round, forecast, second_round
from nictune.models.predict import NotMeasuredError

LINK_GBPS = 10
FRONT = Stage("front", "soc", work_us=1, busiest_share=1 / 4)
ROOMY = Demand(
    "soc", [FRONT], [], {"soc": 8, "host": 8}, 10_000, 100, 0, 100, {"soc": 0.1, "host": 0.02}, 4
)


def echoes():
    for size in (64, 128, 512, 1500):
        line_mops = LINK_GBPS * 1e3 / 8 / (size + 24)
        for path, threads, mops in (
            *(("client-soc", n, min(2 * n, line_mops)) for n in (1, 2, 4)),
            ("soc-host", 1, 1 / (0.1 + size / 1000)),
        ):
            point = {"probe": "echo", "path": path, "op": "echo", "size": size}
            yield point | {"threads": threads, "batch": 32, "depth": 256, "metrics": {"mops": mops}}
            yield point | {"metrics": {"latency_p50_us": 5}}


@pytest.fixture(scope="module")
def paths():
    return Paths(fit_models(rows(echoes(), noise=0.001)), batch=32)


@pytest.mark.parametrize(
    ("change", "limit", "mops"),
    [
        ({}, "a core of front", 4),
        ({"stages": [replace(FRONT, busiest_share=0.5)]}, "a core of front", 2),
        ({"workers": {"soc": 1}}, "the soc's cores", 1),
        ({"locks_us": [0.1, 2]}, "a lock", 0.5),
        ({"frame_bytes": 1000}, "the link", 1.22),
        ({"crossings": 4, "message_bytes": 512}, "the channel", 1 / 1.224),
        ({"in_flight": 3}, "the requests in flight", 0.5),
    ],
)
def test_the_tightest_limit_sets_the_rate(paths, change, limit, mops):
    found = forecast(paths, replace(ROOMY, **change))
    assert (found.limit, found.mops) == (limit, pytest.approx(mops, rel=0.03))


def test_a_path_that_was_not_measured_is_named(paths):
    with pytest.raises(NotMeasuredError, match="client-host"):
        forecast(paths, replace(ROOMY, front="host"))


def test_runs_find_a_family_that_the_model_underrates():
    forecasts = [Forecast(10 - n / 10, "", "a") for n in range(10)]
    forecasts += [Forecast(8, "", "b"), Forecast(7.9, "", "b"), Forecast(1, "", "c")]
    assert first_round(forecasts, seeded=[5], count=4) == [5, 0, 10, 1]
    assert second_round(forecasts, {0: 7, 1: 7, 10: 9}, count=2) == [11, 2]
