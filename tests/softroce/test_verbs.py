"""The probes and apps on real verbs, and what they say when things break."""

import json

import pandas as pd
import pytest
from guests import BUILD, GuestNodes, guest_testbed, run_in_guest, shell, with_doca_double
from nodes import wait_for

from nictune.harness.sweeps.plan import Plan
from nictune.harness.sweeps.points import dma_point, echo_point, rdma_point, timed
from nictune.harness.sweeps.rows import measurement_rows, read_perftest
from nictune.harness.workloads import KV_PEAK, REPLICATE_DEFLATE, REPLICATE_PLAIN
from nictune.models.table import PATHS


@pytest.fixture
def testbed(guest):
    return guest_testbed(guest)


def test_the_conformance_suite_passes(guest):
    assert "OK ] sends_arrive_whole" in shell(guest, f"{BUILD}/tests/test_conformance verbs")


def test_each_kind_of_point_gives_rows(guest, testbed):
    kinds = {}
    for (task,) in (one for job in Plan(testbed, True, 1).coarse_jobs()[:2] for one in job.groups):
        beside = task.get("beside", {})
        key = [task.get(k) for k in ("probe", "path", "op", "connection")]
        if task["kind"] == "rdma" and task["size"] <= 4096:
            kinds[*key, beside.get("path"), beside.get("op")] = task | {"window_us": 1000}
    with GuestNodes(guest, testbed, "probe", kinds.values()) as nodes:
        outcomes = nodes.start().outcomes()
        described = nodes.journal().note("nodes")["soc"]["verbs"]
    assert (described["device"], described["gid"]) == ("rxe_soc", "::ffff:192.0.2.3")
    assert {one.missing for one in outcomes} == {None, "soc: no free device offers dma_read"}

    rows = pd.DataFrame(measurement_rows(testbed, outcomes)).astype({"value": float})
    assert set(rows["source"]) == {"software"}
    assert set(zip(rows["driver"], rows["mtu"], strict=True)) == {("rxe", "1024")}
    rates = rows.query("metric == 'gbps'")
    assert (rates["value"] > 0).all()
    verbs = {("read", "rc"), ("write", "rc"), ("atomic", "rc"), ("send", "rc"), ("send", "ud")}
    for path in PATHS:
        own = rates.query("probe == 'rdma' and path == @path")
        assert set(zip(own["op"], own["connection"], strict=True)) == verbs, path
    together = rates.query("probe == 'together'").dropna(subset="beside")
    pairs = set(zip(together["path"] + " " + together["op"], together["beside"], strict=True))
    assert ("client-host write", "host-soc write") in pairs
    assert pairs == {(second, first) for first, second in pairs}
    assert "retransmits" in set(rows["metric"])


def test_no_atomic_is_lost_and_the_rates_of_two_clients_add_up(guest):
    testbed = guest_testbed(guest, clients=2)
    shape = {"depth": 8, "batch": 4, "doorbell": 2, "threads": 2, "qps": 2}
    points = [rdma_point(testbed, "rdma", "client-host", "atomic", 8, **shape)]
    points += [rdma_point(testbed, "rdma", "client-host", "send", 64, **shape, clients=2)]
    one, two = run_in_guest(guest, testbed, "probe", [timed(point, 20_000) for point in points])
    assert one.metrics["host"]["atomic_sum"] == one.metrics["client"]["answers"] > 0
    assert "mops" not in one.metrics.get("client2", {})
    rates = [two.metrics[name]["mops"] for name in ("client", "client2")]
    (row,) = (row for row in measurement_rows(testbed, [two]) if row["metric"] == "mops")
    assert min(rates) > 0
    assert (float(row["value"]), row["clients"]) == (pytest.approx(sum(rates), 1e-4), 2)


def test_what_the_device_cannot_do_is_missing(guest, testbed):
    points = [
        rdma_point(testbed, "rdma", "client-host", "write", 2**23 + 1),
        rdma_point(testbed, "rdma", "client-host", "send", 1025, connection="ud"),
        rdma_point(testbed, "rdma", "client-host", "read", 2**23),
    ]
    outcomes = run_in_guest(guest, testbed, "probe", [timed(point, 1) for point in points])
    assert [one.missing for one in outcomes] == [
        "host: rxe takes at most 8388608 B in one request",
        "host: rxe takes at most 1024 B in one datagram",
        None,
    ]


def test_perftest_runs_the_same_points(guest, testbed):
    groups = Plan(testbed, True, 1).coarse_jobs()[2].groups
    tasks = [task | {"window_us": 1000, "iterations": 200} for task in groups[0] + groups[2]]
    outcomes = read_perftest(run_in_guest(guest, testbed, "probe", tasks))
    rows = list(measurement_rows(testbed, outcomes))
    assert [(row["tool"], row["op"], row["metric"], row["mtu"]) for row in rows] == [
        ("nictune", "read", "latency_p50_us", "1024"),
        ("perftest", "read", "latency_p50_us", "1024"),
        ("nictune", "write", "gbps", "1024"),
        ("perftest", "write", "gbps", "1024"),
    ]
    assert all(float(row["value"]) > 0 for row in rows)


def test_replicate_moves_a_file_over_verbs_alone(guest, testbed):
    shell(guest, "seq 150000 >/run/original")
    files = [{"input": "/run/original", "output": f"/run/copy{n}"} for n in range(2)]
    workloads = (REPLICATE_PLAIN, REPLICATE_DEFLATE)
    tasks = [one.task(testbed, 1, **own) for one, own in zip(workloads, files, strict=True)]
    for outcome in run_in_guest(guest, testbed, "replicate", tasks):
        assert outcome.metrics["soc"]["dma_rdma_ops"] > 0 == outcome.metrics["soc"]["dma_core_ops"]
    shell(guest, "cmp /run/original /run/copy0 && cmp /run/original /run/copy1")


def test_the_channel_follows_the_doorbell_batch_and_the_depth(guest, testbed):
    small_chunks = {"chunk_bytes.soc-host.dma_read": 4096}
    arms = [{}, {"doorbell_batch.soc": 32}, {"doorbell_batch.soc": 32, "rdma.depth": 1}]
    tasks = [REPLICATE_PLAIN.task(testbed, 50_000, settings=small_chunks | arm) for arm in arms]
    socs = [one.metrics["soc"] for one in run_in_guest(guest, testbed, "replicate", tasks)]
    single, batched, shallow = (soc["dma_rdma_ops"] - soc["rdma_doorbells"] for soc in socs)
    # The last few may not have been submitted when the run stopped.
    assert max(single, shallow) <= 4 < 32 < batched


def test_each_side_posts_with_its_own_doorbell_batch(guest, testbed):
    arms = [{}, {"doorbell_batch.client": 32}, {"doorbell_batch.host": 32}]
    points = [echo_point(testbed, "echo", "client-host", size=64, batch=32, depth=64)] * len(arms)
    tasks = [timed(p, 10_000) | {"settings": arm} for p, arm in zip(points, arms, strict=True)]
    batched = [
        {
            name
            for name, m in one.metrics.items()
            if m.get("port_doorbells", 0) < m.get("port_sends", 0)
        }
        for one in run_in_guest(guest, testbed, "probe", tasks)
    ]
    assert batched == [set(), {"client"}, {"host"}]


def test_kv_answers_rightly_over_verbs(guest, testbed):
    (outcome,) = run_in_guest(guest, testbed, "kv", [KV_PEAK.task(testbed, 100_000)])
    assert outcome.metrics["client"]["mops"] > 0 == outcome.metrics["client"]["lost"]
    assert outcome.metrics["soc"]["dma_rdma_ops"] > 0


def test_sizes_choose_between_rdma_and_the_dma_engine(guest, testbed):
    testbed = with_doca_double(testbed)
    bands = [(4096, None), (4096, 65536), (None, None), (0, None)]
    tasks = [
        REPLICATE_PLAIN.task(testbed, 20_000, settings={
            f"{name}_min_bytes.soc-host.{op}": size
            for name, size in zip(("dma", "rdma"), band, strict=True)
            for op in ("dma_read", "dma_write")
        })
        for band in bands
    ]  # fmt: skip
    outcomes = run_in_guest(guest, testbed, "replicate", tasks, "tests/nictune-replicate-doca")
    chunks = [one.metrics["host"]["chunks"] for one in outcomes]
    engine = [one.metrics["soc"]["dma_device_ops"] for one in outcomes]
    assert engine[0] >= chunks[0] > 0
    assert engine[1] < chunks[1]
    assert engine[2] == 0 == outcomes[3].metrics["soc"]["dma_rdma_ops"]


def test_dma_runs_beside_rdma_under_the_name_of_the_double(guest, testbed):
    testbed = with_doca_double(testbed)
    dma = dma_point(testbed, "dma_read", "device", size=64, depth=4, batch=1, pieces=1)
    point = rdma_point(testbed, "together", "client-host", "read", 64, depth=4)
    task = timed(point | {"lingers": True, "beside": dma | {"lingers": True}}, 10_000)
    outcomes = run_in_guest(guest, testbed, "probe", [task], "tests/nictune-probe-doca")
    rows = [row for row in measurement_rows(testbed, outcomes) if row["metric"] == "mops"]
    assert [(row["op"], row["driver"], row["beside"]) for row in rows] == [
        ("read", "rxe", "soc-host dma_read"),
        ("dma_read", "doca_dma_test_double", "client-host read"),
    ]


def endless(testbed, op, **shape):
    point = rdma_point(testbed, "rdma", "client-host", op, 64, **shape)
    return timed(point, 600_000_000) | {"warmup_us": 0, "timeout_s": 0}


@pytest.mark.parametrize(
    ("op", "connection", "words"),
    [
        ("read", "rc", "read of 64 B with the host at 192.0.2.2 failed on rxe_client"),
        ("send", "ud", "(send of 64 B on client-host)"),
    ],
)
def test_silent_loss_is_named(guest, testbed, op, connection, words):
    with GuestNodes(
        guest, testbed, "probe", [endless(testbed, op, connection=connection)]
    ) as nodes:
        nodes.start().await_start()
        shell(guest, "tc qdisc add dev host-br root netem loss 100%")
        try:
            status, message = nodes.wait("client")
        finally:
            shell(guest, "tc qdisc del dev host-br root")
        assert (status, words in message) == (1, True), message
        assert "the network drops the packets" in message
        assert nodes.wait("host")[0] == nodes.wait("soc")[0] == 3


def test_some_loss_shows_in_the_counters(guest, testbed):
    point = rdma_point(testbed, "rdma", "client-host", "write", 8192, depth=8)
    shell(guest, "tc qdisc add dev host-br root netem loss 2%")
    try:
        outcomes = run_in_guest(guest, testbed, "probe", [timed(point, 1_000_000)])
    finally:
        shell(guest, "tc qdisc del dev host-br root")
    values = {row["metric"]: float(row["value"]) for row in measurement_rows(testbed, outcomes)}
    assert values["retransmits"] > 0


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            {"gid_index": 0},
            "GID 0 of rxe_host is fe80::ff:fe00:2, and the GID for 192.0.2.2 is number 1",
        ),
        ({"gid_index": 9}, "GID 9 of rxe_host is empty, and the GID for 192.0.2.2 is number 1"),
        ({"address": "192.0.2.9"}, "no interface has the address 192.0.2.9"),
        (
            {"address": "127.0.0.1"},
            "none of the 3 RDMA devices has a RoCE v2 GID for 127.0.0.1 on lo",
        ),
    ],
)
def test_a_wrong_gid_or_address_is_named(guest, changes, message):
    testbed = guest_testbed(guest, host=changes)
    with GuestNodes(guest, testbed, "probe", []) as nodes:
        assert nodes.start(["host"]).wait("host") == (1, message)


def test_a_low_memlock_limit_is_named(guest, testbed):
    task = timed(rdma_point(testbed, "rdma", "client-host", "read", 2**20), 1000)
    with GuestNodes(guest, testbed, "probe", [task]) as nodes:
        nodes.start(["client", "soc"])
        nodes.start(["host"], "ulimit -l 64; exec setpriv --bounding-set -ipc_lock")
        status, message = nodes.wait("host")
        assert status == 1
        assert "cannot register 1024 KiB: this process's memlock limit is 64 KiB" in message
        assert nodes.wait("client")[0] == 3


def test_a_stranger_learns_no_memory_key(guest, testbed):
    task = timed(rdma_point(testbed, "rdma", "client-host", "read", 64), 1000)
    endpoint = "/dev/tcp/" + testbed.control.replace(":", "/")
    hello = json.dumps({"type": "hello", "name": "soc", "proof": "0" * 64, "challenge": "1"})
    with GuestNodes(guest, testbed, "probe", [task]) as nodes:
        nodes.start(["client", "host"])
        wait_for(lambda: shell(guest, f"bash -c 'exec 3<>{endpoint} && echo up' || true"))
        heard = shell(guest, f"bash -c 'exec 3<>{endpoint}; cat >&3; cat <&3'", hello + "\n")
        # One that only listens, for the whole of the run.
        command = f"(timeout 20 bash -c 'exec 3<>{endpoint}; cat <&3' >/run/heard 2>&1 &)"
        shell(guest, f"{command}; until [ -s /run/heard ]; do sleep 0.1; done")
        (outcome,) = nodes.start(["soc"]).outcomes()
        assert "offers" not in json.dumps(nodes.journal().entries)
    assert outcome.metrics["client"]["mops"] > 0
    for text in (heard, shell(guest, "cat /run/heard")):
        assert [set(json.loads(line)) for line in text.split()] == [{"type", "challenge"}]


def test_nodes_whose_process_ids_clash_in_af_packet_still_start(guest):
    roles = ("client", "host", "soc")
    ports = {
        role: {"ports": [{"interface": f"{role}-pkt", "address": f"198.51.100.{number}"}]}
        for number, role in enumerate(roles, 1)
    }
    testbed = guest_testbed(guest, **ports)
    point = echo_point(testbed, "echo", "client-soc", size=64, batch=1, depth=1)
    with GuestNodes(guest, testbed, "probe", [timed(point, 1000)]) as nodes:
        shell(guest, f"touch {nodes.folder}/lease")
        for role in roles:
            # Each program's id, XOR its interface's index, is the same.
            index = int(shell(guest, f"cat /sys/class/net/{role}-pkt/ifindex"))
            steer = f'echo {(4096 ^ index) - 1} >/proc/sys/kernel/ns_last_pid; exec "$@"'
            guard = f"{BUILD}/runtime/nictune-guard {nodes.folder} 1000"
            nodes.start([role], f"exec unshare --pid --kill-child sh -c '{steer}' - {guard}")
        endings = {role: nodes.wait(role) for role in roles}
        assert {status for status, _ in endings.values()} == {0}, endings
        (outcome,) = nodes.journal().outcomes(nodes.job)
    assert outcome.metrics["client"]["mops"] > 0
