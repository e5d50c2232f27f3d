"""kv with real TCP clients."""

import itertools
import random
import resource
import socket
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from nodes import BUILDS, TESTBED, Nodes, wait_for

from nictune.harness.workloads import KV_PEAK

MIB = 2**20
STORE_MIB = 16


class Client:
    def __init__(self, address):
        self.socket = socket.create_connection(address, timeout=60)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.reader = self.socket.makefile("rb")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.reader.close()
        self.socket.close()

    def ask(self, text):
        self.socket.sendall(text)
        return self.reader.readline()

    def set(self, key, value):
        return self.ask(b"set %s 0 0 %d\r\n%s\r\n" % (key, len(value), value))

    def read_values(self):
        values = []
        while (line := self.reader.readline()) != b"END\r\n":
            word, key, _, length = line.split()
            assert word == b"VALUE"
            values.append((key, self.reader.read(int(length) + 2)[:-2]))
        return values

    def get(self, key):
        self.socket.sendall(b"get %s\r\n" % key)
        return dict(self.read_values()).get(key)

    def stats(self):
        self.socket.sendall(b"stats\r\n")
        lines = iter(self.reader.readline, b"END\r\n")
        return {line.split()[1].decode(): int(line.split()[2]) for line in lines}


@pytest.fixture(scope="module", params=BUILDS)
def address(request):
    task = KV_PEAK.task(TESTBED, 0, timeout_s=0, listen="127.0.0.1:0", store_mib=STORE_MIB)
    with Nodes("kv", [task], build=request.param) as nodes:
        host, port = nodes.start().await_start()["soc"]["listening"].split(":")
        yield host, int(port)
        nodes.processes["soc"].terminate()
        assert nodes.wait("soc") == (1, "stopped by SIGTERM")
        assert nodes.wait("host")[0] == 3


@pytest.fixture
def client(address):
    with Client(address) as client:
        assert client.ask(b"flush_all\r\n") == b"OK\r\n"
        yield client


def test_memccapable_passes(address):
    command = ["memccapable", "-a", "-t", "30", "-h", address[0], "-p", str(address[1])]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout
    assert result.stdout.count("[pass]") == 27


def test_no_read_is_older_than_an_acknowledged_write(address, client):
    keys = [b"k%d" % n for n in range(3)]
    acknowledged = dict.fromkeys(keys, 0)
    before, finished = client.stats(), threading.Event()

    def write():
        try:
            for version in range(1, 1500):
                key = keys[version % len(keys)]
                assert client.set(key, b"%d" % version) == b"STORED\r\n"
                acknowledged[key] = version
                assert int(client.get(key)) == version
        finally:
            finished.set()

    def read(seed):
        rng = random.Random(seed)
        with Client(address) as reader:
            while not finished.is_set():
                key = rng.choice(keys)
                oldest = acknowledged[key]
                assert int(reader.get(key) or 0) >= oldest

    with ThreadPoolExecutor(5) as pool:
        for future in [*(pool.submit(read, seed) for seed in range(4)), pool.submit(write)]:
            future.result()
    after = client.stats()
    assert after["soc_hits"] - before["soc_hits"] > 100
    assert after["host_hits"] - before["host_hits"] > 100


@pytest.mark.parametrize("seed", range(3))
def test_a_pipeline_cut_anywhere_gets_its_answers_in_order(client, seed):
    rng, model, requests, expected = random.Random(seed), {}, bytearray(), bytearray()
    for _ in range(1500):
        key, turn = b"k%d" % rng.randrange(8), rng.random()
        if turn < 0.2:
            model[key] = rng.randbytes(rng.choice([0, 5, 300, 40_000]))
            requests += b"set %s 0 0 %d\r\n%s\r\n" % (key, len(model[key]), model[key])
            expected += b"STORED\r\n"
        elif turn < 0.25:
            requests += b"delete %s noreply\r\nbogus\r\n" % key
            expected += b"ERROR\r\n"
            model.pop(key, None)
        else:
            requests += b"get %s nothing\r\n" % key
            if key in model:
                expected += b"VALUE %s 0 %d\r\n%s\r\n" % (key, len(model[key]), model[key])
            expected += b"END\r\n"

    def send():
        cuts = [0, *sorted(rng.sample(range(len(requests)), 2000)), len(requests)]
        for start, end in itertools.pairwise(cuts):
            client.socket.sendall(requests[start:end])
        client.socket.shutdown(socket.SHUT_WR)

    with ThreadPoolExecutor(1) as pool:
        pool.submit(send)
        assert client.reader.read() == expected


def test_values_up_to_the_limit_are_stored_and_larger_ones_refused(client):
    value = random.Random(0).randbytes(MIB)
    assert client.set(b"k" * 250, value) == b"STORED\r\n"
    assert client.get(b"k" * 250) == value
    too_large = b"SERVER_ERROR object too large for cache\r\n"
    assert client.ask(b"append %s 0 0 1\r\nx\r\n" % (b"k" * 250)) == too_large
    assert client.set(b"k" * 250, value + b"x") == too_large
    assert client.get(b"k" * 250) is None


@pytest.mark.parametrize(
    ("request_text", "answer"),
    [
        (
            b"set %s 0 0 11\r\nflush_all\r\n\r\n" % (b"k" * 251),
            b"CLIENT_ERROR bad command line format",
        ),
        (b"set a x 0 11\r\nflush_all\r\n\r\n", b"CLIENT_ERROR bad command line format"),
        (b"get %s other\r\n" % (b"k" * 251), b"CLIENT_ERROR bad command line format"),
        (b"set a 0 0 -1\r\n", b"CLIENT_ERROR bad command line format"),
        (b"incr kept 18446744073709551616\r\n", b"CLIENT_ERROR invalid numeric delta argument"),
        (b"incr kept 1\r\n", b"CLIENT_ERROR cannot increment or decrement non-numeric value"),
        (b"\r\n", b"ERROR"),
        (b"set a 0 0 9 x\r\nflush_all\r\n", b"ERROR"),
        (b"set my key 0 0 9\r\nflush_all\r\n", b"ERROR"),
        (b"cas my key 0 0 9 1\r\nflush_all\r\n", b"ERROR"),
        (b"set a x 0 0\r\n\r\n", b"CLIENT_ERROR bad command line format"),
    ],
    ids=range(11),
)
def test_a_bad_request_gets_one_error_and_harms_nothing(client, request_text, answer):
    client.set(b"kept", b"value")
    assert client.ask(request_text) == answer + b"\r\n"
    assert client.get(b"kept") == b"value"


def test_a_value_over_the_limit_is_refused_before_it_arrives(client):
    assert client.ask(b"set a 0 0 2000000000\r\n") == b"SERVER_ERROR object too large for cache\r\n"


def test_a_length_too_great_to_skip_closes_the_connection(client):
    assert client.ask(b"set a 0 0 4294967301\r\n") == b"CLIENT_ERROR bad command line format\r\n"
    assert client.reader.read() == b""


def test_a_get_may_have_any_number_of_keys(client):
    client.set(b"present", b"v")
    client.socket.sendall(b"get " + b"absent present " * 5000 + b"\r\n")
    assert client.read_values() == [(b"present", b"v")] * 5000


def test_an_endless_line_closes_the_connection(client):
    assert client.ask(b"set " + b"x" * (16 * 1024 - 4)) == b"CLIENT_ERROR line too long\r\n"
    assert client.reader.read() == b""


def test_an_exptime_may_be_a_date(client):
    for key, offset_s in ((b"past", -100), (b"future", 10_000)):
        client.ask(b"set %s 0 %d 1\r\nv\r\n" % (key, time.time() + offset_s))
    assert (client.get(b"past"), client.get(b"future")) == (None, b"v")


def test_memory_is_bounded_and_the_oldest_go_first(client):
    for number in range(4 * STORE_MIB * 16):
        assert client.set(b"%d" % number, bytes(65536)) == b"STORED\r\n"
    stats = client.stats()
    assert STORE_MIB * MIB / 2 < stats["bytes"] <= stats["limit_maxbytes"] <= STORE_MIB * MIB
    assert stats["evictions"] > 0
    assert (client.get(b"0"), client.get(b"%d" % number)) == (None, bytes(65536))


def test_clients_that_never_read_do_not_hold_up_the_others(address, client):
    client.set(b"large", bytes(MIB))
    with ExitStack() as stack:
        for _ in range(100):
            stack.enter_context(Client(address)).socket.sendall(
                b"get a b c d e f" + b" large" * 50 + b"\r\n"
            )
        for number in range(200):
            assert client.set(b"small", b"%d" % number) == b"STORED\r\n"
            assert client.get(b"small") == b"%d" % number
            assert client.set(b"medium", bytes(20_000)) == b"STORED\r\n"
    wait_for(lambda: client.stats()["curr_connections"] == 1)


def test_writes_sent_before_hanging_up_all_count(address, client):
    client.set(b"count", b"0")
    with Client(address) as hasty:
        hasty.socket.sendall(b"incr count 1 noreply\r\n" * 3000)
    assert wait_for(lambda: client.get(b"count") == b"3000")


def test_connections_past_the_limit_are_told_so(address, client):
    hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard_limit, hard_limit))
    wait_for(lambda: client.stats()["curr_connections"] == 1)
    with ExitStack() as stack:
        others = [stack.enter_context(Client(address)) for _ in range(1024)]
        assert others[-1].reader.readline() == b"ERROR Too many open connections\r\n"
        assert others[-2].get(b"nothing") is None
