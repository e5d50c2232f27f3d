"""What is worth offloading, from measurements with a known answer."""

import numpy as np
import pandas as pd
import pytest

from nictune.harness.report.offload_tables import offload_tables
from nictune.harness.report.page import write_report
from nictune.models.fit import fit_models

# Host and soc. The soc has 8 cores, of which 4 forward 2 Mop/s, for 0.5 us a packet.
TIMES_US = {"classifier": (2, 12), "router": (0.1, 0.2), "cache": (1, 3.7)}
REPS = 9


def measurements(paths=("host", "soc"), has_headroom=True, seed=1, link_mops=2):
    rng = np.random.default_rng(seed)
    points = [
        ("workload", path, op, 1, "", "8", "latency_p50_us", time_us)
        for op, times_us in TIMES_US.items()
        for path, time_us in zip(("host", "soc"), times_us, strict=True)
        if path in paths
    ]
    for work_ns in (0, 400, 800, 1600, 3200, 6400) if has_headroom else ():
        mops = min(link_mops, 4 / (0.5 + work_ns / 1e3))
        points.append(("headroom", "client-soc", "echo", 4, str(work_ns), "", "mops", mops))
    names = ["probe", "path", "op", "threads", "work_ns", "cores", "metric", "value"]
    rows = pd.concat(pd.DataFrame(points, columns=names).assign(rep=n) for n in range(REPS))
    rows["value"] *= rng.lognormal(0, 0.01, len(rows))
    return rows.assign(source="hardware", size=1024, batch=1).reset_index(drop=True)


def test_the_findings_recover_the_truth():
    models = fit_models(measurements())
    for op, (host_us, soc_us) in TIMES_US.items():
        mops, peak_mops = 8 / (0.5 + soc_us), 0.95 * 2
        truth = {
            "slowdown_ratio": soc_us / host_us,
            "replaced_cores": 8 * host_us / soc_us,
            "replaced_fed_cores": min(mops, peak_mops) * host_us,
            "peak_rate_ratio": mops / peak_mops,
        }
        for name, value in truth.items():
            (one,) = models.find(name, op=op)
            assert one.value == pytest.approx(value, rel=0.04), (op, name)
            assert one.low < one.value < one.high
    assert not models.series


def test_spare_cores_do_not_make_room_where_the_cores_limit_the_packet_rate():
    (one,) = fit_models(measurements(link_mops=100)).find("peak_rate_ratio", op="router")
    assert one.value == pytest.approx(0.5 / 0.95 / (0.5 + 0.2), rel=0.04)


def test_the_intervals_mostly_hold_the_truth():
    found = [
        one
        for seed in range(12)
        for one in fit_models(measurements(has_headroom=False, seed=seed)).find("slowdown_ratio")
    ]
    held = [one.low <= TIMES_US[one.op][1] / TIMES_US[one.op][0] <= one.high for one in found]
    assert len(held) == 36
    assert np.mean(held) >= 0.8


def test_the_table_ranks_the_kinds_and_says_which_fit():
    (table,) = offload_tables(fit_models(measurements()))
    assert [(row[0].text, row[-1].text) for row in table.rows] == [
        ("Router", "yes"),
        ("Key-value cache", "cannot tell"),
        ("Bayes classifier", "no"),
    ]


@pytest.mark.parametrize(
    ("paths", "has_headroom", "last"),
    [
        (("host",), False, "On a host core"),
        (("soc",), True, "On a soc core"),
        (("host", "soc"), False, "Host cores replaced"),
    ],
)
def test_the_table_has_only_what_was_measured(paths, has_headroom, last):
    (table,) = offload_tables(fit_models(measurements(paths, has_headroom)))
    assert (table.header[-1], len(table.rows)) == (last, len(TIMES_US))


@pytest.mark.parametrize("paths", [("host", "soc"), ()])
def test_both_reports_have_the_section_only_with_its_rows(tmp_path, paths):
    rows = measurements(paths)
    (rows if paths else rows.drop(columns="cores")).to_csv(
        tmp_path / "measurements.csv", index=False
    )
    for path in write_report(tmp_path, markdown=True):
        assert ("What is worth offloading" in path.read_text()) == bool(paths)
        assert ("Bayes classifier" in path.read_text()) == bool(paths)
