"""kv and memcached, each on one core, under memcaslap on the other."""

import socket
from functools import partial

from nictune.harness.addresses import LOOPBACK, free_ports
from nictune.harness.bench.pairs import Sides
from nictune.harness.bench.peers import peer
from nictune.harness.bench.rig import Program, Rig
from nictune.harness.workloads import KV_HOT_KIB

MEMORY_MIB, VALUE_BYTES, CONNECTIONS = 512, 100, 64
REQUESTS_PER_EVENT = (20, 1000)  # memcached's default first


def _answers(port: int) -> bool:
    with socket.socket() as line:
        return line.connect_ex((LOOPBACK, port)) == 0


def _kops(rig: Rig, server: Program, port: int) -> float:
    """Nine gets to a set, which is memcaslap's default."""
    words = ["-s", f"{LOOPBACK}:{port}", "-T", 1, "-c", CONNECTIONS, "-X", VALUE_BYTES, "-w", "1k"]
    load = peer("memcaslap", [*words, "-t", "1s" if rig.is_quick else "2s"], [rig.driver_cpu])
    with rig.running(server) as serving:
        rig.wait_until(partial(_answers, port), server, serving)
        # A server that lost values would have an easier time.
        return rig.figure(load, r"^get_misses: 0$(?s:.*) TPS: (\d+)") / 1e3


def kv(rig: Rig) -> Sides:
    def ours() -> float:
        task = {"listen": f"{LOOPBACK}:{(port := free_ports(1)[0])}"}
        sizes = {"store_mib": MEMORY_MIB, "hot_kib": KV_HOT_KIB}
        ports = {"vdevs": ["net_ring0"], "ports": {"client": "net_ring0"}}
        return _kops(rig, rig.node("kv", task | sizes, [rig.subject_cpu], "host", **ports), port)

    def theirs(requests: int) -> float:
        words = ["-l", LOOPBACK, "-p", port := free_ports(1)[0], "-U", 0, "-t", 1, "-m", MEMORY_MIB]
        # Its further threads would only take the core. Another user would clear the death signal.
        words += [
            "-R",
            requests,
            "-u",
            "root",
            "-o",
            "no_lru_crawler,no_lru_maintainer,hashpower=20",
        ]
        return _kops(rig, peer("memcached", words, [rig.subject_cpu]), port)

    return {"defaults": ours}, {f"-R {n}": partial(theirs, n) for n in REQUESTS_PER_EVENT}
