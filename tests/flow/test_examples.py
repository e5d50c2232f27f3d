"""Every legal design of each example answers as its CPU-only form does, and as a model does."""

import random
import re
import struct
from collections import Counter
from dataclasses import replace

import pytest
from builds import reuse_the_tests_objects
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from flows import EXAMPLES, keeps_order, replay
from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import Ether
from simulations import card_testbed

from nictune.harness.flow.compiler import compile_file
from nictune.harness.flow.parts import Device, Policy
from nictune.harness.flow.plan import make_plan
from nictune.harness.flow.space import Room, legal_plans
from nictune.harness.testbeds.local import local_testbed

CORES = {Device.NIC: 4, Device.CPU: 2}
HEADER = b"\0\1\0\0"
SMALL_STORE = {"keys": 1, "store_mib": 4}


def own_plans(graph, pattern):
    files = (one for one in sorted(EXAMPLES.glob(pattern)) if "elements" not in one.name)
    return [make_plan(graph, compile_file(one).plan.design) for one in files]


def check_designs(name, pattern, requests, expected, graph=None, **task):
    """The first is all on one core of the host."""
    graph = graph or compile_file(EXAMPLES / name).graph
    alone = legal_plans(graph, Room({Device.NIC: 0, Device.CPU: 1}, CORES))[0]
    plans = [alone, *legal_plans(graph, Room(CORES, CORES)), *own_plans(graph, pattern)]
    results = replay(EXAMPLES / name, graph, plans, requests, **task)
    assert alone.design.describe().count("×1 [") == len(alone.segments) == 1
    assert results[0][0] == expected
    for plan, (answers, _) in zip(plans, results, strict=True):
        assert answers == results[0][0], plan.design.describe()
    return plans, [metrics for _, metrics in results]


def kv_workload(seed, count):
    """So few keys that gets and sets of each overlap, and some values too long for the cache."""
    rng, store, requests, answers = random.Random(seed), {}, [], []
    for _ in range(count):
        number = min(rng.randrange(60), rng.randrange(60))
        key, kind = b"key%d" % number, rng.random()
        if kind < 0.35:
            value = rng.randbytes(rng.choice([0, 1, 20, 20, 64, 64, 300]))
            store[key] = b"%s %d %d\r\n%s\r\n" % (
                key,
                flags := rng.randrange(99),
                len(value),
                value,
            )
            line = b"set %s %d 0 %d\r\n%s\r\n" % (key, flags, len(value), value)
            answer = b"STORED\r\n"
        elif kind < 0.98:
            line = b"get %s\r\n" % key
            answer = (b"VALUE " + store[key] if key in store else b"") + b"END\r\n"
        else:
            line, answer = rng.choice([b"get a b\r\n", b"set a 0 0 9\r\n", b""]), b"ERROR\r\n"
        requests.append((HEADER + line, number, kind < 0.35))
        answers.append(HEADER + answer)
    return requests, answers


@pytest.fixture(scope="module")
def kv():
    """With a cache so small that it evicts all the time."""
    graph = compile_file(EXAMPLES / "kv_write_back.py").graph
    cache = replace(graph.program.cache, entries=24)
    return replace(graph, program=replace(graph.program, cache=cache))


def test_every_design_of_the_store_answers_alike(kv):
    plans, metrics = check_designs("kv_cpu.py", "kv_*.py", *kv_workload(1, 1200), kv, **SMALL_STORE)
    assert Counter(plan.design.policy for plan in plans).keys() == set(Policy)
    for plan, own in zip(plans, metrics, strict=True):
        if plan.design.policy != Policy.OFF:
            assert own["soc"]["cache_hits"] > 0 < own["soc"]["cache_misses"]
            assert (own["soc"]["cache_evictions"] > 0) == (plan.design.policy == Policy.WRITE_BACK)
    cached = [plan for plan in plans if plan.design.policy != Policy.OFF]
    assert sum(map(keeps_order, cached)) > len(cached) / 2, (
        "too few saw conflicting requests at once"
    )


@pytest.fixture
def fresh_nodes(tmp_path, monkeypatch):
    """They have no build yet, so the playbook makes one."""
    reuse_the_tests_objects(monkeypatch)
    with monkeypatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path))
        return local_testbed()


def test_real_processes_answer_alike_too(kv, fresh_nodes, tmp_path):
    requests, expected = kv_workload(2, 6000)
    plans = own_plans(kv, "kv_*.py")
    results = replay(EXAMPLES / "kv_cpu.py", kv, plans, requests, fresh_nodes, **SMALL_STORE)
    assert [answers for answers, _ in results] == [expected] * 5
    assert list(tmp_path.glob("nictune/builds/*/bin/nictune-probe"))


def test_a_flood_from_a_slow_reader_loses_nothing(kv):
    """It fills the ports and the gates' windows, and a slow host lets evictions pile up."""
    requests, expected = kv_workload(7, 8000)
    plans = own_plans(kv, "kv_*.py")
    for host_ns in (0.24, 20):
        card = card_testbed("stingray", host__instruction_ns=host_ns)
        results = replay(
            EXAMPLES / "kv_cpu.py", kv, plans, requests, card, deaf_us=2000, **SMALL_STORE
        )
        assert [answers for answers, _ in results] == [expected] * len(plans)


def test_every_design_of_the_analytics_answers_alike():
    rng, counts, requests, expected = random.Random(3), Counter(), [], []
    for number in range(1, 301):
        words = [
            rng.choice(["#", "", "#" * 32]) + "ab"[rng.randrange(2)] * rng.randint(1, 8)
            for _ in range(rng.randrange(6))
        ]
        kept, long = [w for w in words if re.match("#[ab]", w)], sum(len(w) > 31 for w in words)
        counts.update(kept)
        requests.append((" ".join(words).encode(), 0, False))
        expected.append(f"OK {len(kept)}{f' DROPPED {long}' * bool(long)}".encode())
        if number % 100 == 0:
            top = sorted(counts.items(), key=lambda pair: (-pair[1], pair[0]))[:10]
            requests.append((b"?", 0, True))
            expected.append(" ".join(["TOP", *(f"{word} {n}" for word, n in top)]).encode())
    check_designs("analytics_cpu.py", "analytics_*.py", requests, expected)


def test_every_design_encrypts_as_openssl_does():
    rng, requests, expected = random.Random(4), [], []
    for number in range(200):
        text = rng.randbytes(16 * rng.randrange(92) + (rng.random() < 0.1))
        requests.append((text, number, False))
        if len(text) <= 16 or len(text) % 16:
            expected.append(b"ERROR")
            continue
        cipher = Cipher(algorithms.AES(b"not a secret key"), modes.CBC(text[:16]))
        expected.append(text[:16] + cipher.encryptor().update(text[16:]))
    check_designs("encrypt.py", "encrypt.py", requests, expected)


def test_every_design_counts_each_flow():
    rng, counts, requests, expected = random.Random(5), Counter(), [], []
    ether = Ether(src="02:00:00:00:00:01", dst="02:00:00:00:00:02")
    frames = [bytes(ether / IP(src="10.0.0.1", dst="10.0.0.2") / UDP(sport=n)) for n in range(9)]
    for _ in range(500):
        counts[number := min(rng.randrange(9), rng.randrange(9))] += 1
        requests.append((frames[number], number, True))
        expected.append(struct.pack("<II", counts[number], counts[number] >= 100))
    check_designs(
        "classify.py", "classify.py", [*requests, (b"junk", 0, False)], [*expected, b"ERROR"]
    )
    assert counts[0] >= 100 > counts[8]


def test_every_design_numbers_each_group_in_order():
    rng, counts, requests, expected = random.Random(6), Counter(), [], []
    for _ in range(400):
        counts[group := rng.randrange(12)] += 1
        message = bytes([group]) + rng.randbytes(rng.randrange(40))
        requests.append((message, group, True))
        expected.append(struct.pack(">Q", counts[group]) + message)
    check_designs("sequencer.py", "sequencer.py", requests, expected)
