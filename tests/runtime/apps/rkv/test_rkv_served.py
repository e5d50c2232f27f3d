"""rkv as real processes, with TCP clients and real files."""

import itertools
import re
import shutil
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest
from builds import offer_the_tests_build
from command import descendants, start
from nodes import TESTBED, Nodes, wait_for

from nictune.harness.apps.options import Options
from nictune.harness.apps.rkv import Rkv
from nictune.harness.testbeds.servers import with_servers

MIB = 2**20
STORED = b"STORED\r\n"
# Written by write_sample() with format 1. Later versions must read it, so never make it again.
SAMPLE = Path(__file__).with_name("format-1")
SAMPLE_KEYS = 42


@contextmanager
def client(address):
    host, port = address.split(":")
    with socket.create_connection((host, port), timeout=60) as line, line.makefile("rwb") as file:
        yield file


def ask(file, text, lines=1):
    file.write(text)
    file.flush()
    return b"".join(file.readline() for _ in range(lines))


def put(file, key, value, exptime=0):
    return ask(file, b"set %s 0 %d %d\r\n%s\r\n" % (key, exptime, len(value), value))


def get(file, *keys):
    found, line = {}, ask(file, b"get %s\r\n" % b" ".join(keys))
    while line != b"END\r\n":
        assert line.startswith(b"VALUE"), line
        found[line.split()[1]] = file.read(int(line.split()[3]) + 2)[:-2]
        line = file.readline()
    return found


def stats(file):
    lines = [ask(file, b"stats\r\n"), *iter(file.readline, b"END\r\n")]
    return {line.split()[1].decode(): int(line.split()[2]) for line in lines}


def await_service(address):
    with client(address) as file:
        wait_for(lambda: ask(file, b"delete absent\r\n") == b"NOT_FOUND\r\n")


def servers(data, build="release", **keys):
    testbed = with_servers([TESTBED], Rkv.servers)
    task = Rkv(Options(listen="127.0.0.1:0", data=data, threads=1)).task(testbed)
    return Nodes("rkv", [task | keys], build, testbed=testbed)


def addresses_of(nodes):
    notes = nodes.start().await_start()
    addresses = [notes[name]["listening"] for name in ("soc", "soc2", "soc3")]
    for address in addresses:
        await_service(address)
    return addresses


CONVERSATION = [
    (b"add a 5 0 1\r\n1\r\n", STORED),
    (b"add a 0 0 1\r\n2\r\n", b"NOT_STORED\r\n"),
    (b"replace b 0 0 1\r\n2\r\n", b"NOT_STORED\r\n"),
    (b"append a 0 0 1\r\n0\r\nprepend a 0 0 1\r\n2\r\n", STORED * 2),
    (b"incr a 5\r\ndecr a 300\r\nincr b 1\r\n", b"215\r\n0\r\nNOT_FOUND\r\n"),
    (b"set b 0 0 1 noreply\r\nx\r\nreplace b 7 0 2\r\nxy\r\n", STORED),
    (b"incr b 1\r\n", b"CLIENT_ERROR cannot increment or decrement non-numeric value\r\n"),
    (b"get a c b\r\n", b"VALUE a 5 1\r\n0\r\nVALUE b 7 2\r\nxy\r\nEND\r\n"),
    (b"cas a 0 0 1 1\r\nz\r\ncas c 0 0 1 1\r\nz\r\n", b"EXISTS\r\nNOT_FOUND\r\n"),
    (b"set a 0 0 1\r\nzz\n", b"CLIENT_ERROR bad data chunk\r\n"),
    (b"gat -1 a\r\nget a\r\n", b"VALUE a 5 1\r\n0\r\nEND\r\nEND\r\n"),
    (b"touch b 100\r\ntouch a 100\r\n", b"TOUCHED\r\nNOT_FOUND\r\n"),
    (b"delete b\r\ndelete b\r\n", b"DELETED\r\nNOT_FOUND\r\n"),
    (b"".join(b"set k%d 0 0 0\r\n\r\n" % n for n in range(6)), STORED * 6),
    (b"flush_all\r\nget k0 k1 k2 k3 k4 k5\r\n", b"OK\r\nEND\r\n"),
]


def check_largest(writer, reader):
    values = {bytes([65 + n]) * 250: bytes([n]) * MIB for n in range(3)}
    assert {put(writer, key, value) for key, value in values.items()} == {STORED}
    key = next(iter(values))
    assert b"too large" in put(writer, key, bytes(MIB + 1))
    assert b"too large" in ask(writer, b"append %s 0 0 1\r\nx\r\n" % key)
    assert get(reader, *values) == values


def check_expiry(files):
    began_s = time.time()
    assert put(files[0], b"brief", b"1", exptime=1) == put(files[1], b"long", b"2") == STORED
    assert ask(files[2], b"flush_all 2\r\n") == b"OK\r\n"
    for key, seconds, first in ((b"brief", 1, files[1]), (b"long", 2, files[0])):
        wait_for(lambda key=key, first=first: not get(first, key))
        assert time.time() - began_s >= seconds
        assert not any(get(file, key) for file in files)


def test_every_replica_speaks_all_of_kvs_protocol(tmp_path):
    with servers(tmp_path, "sanitized", shards=2, memtable_kib=1024) as nodes:
        first, second, third = addresses_of(nodes)
        with client(first) as one, client(second) as two, client(third) as three:
            for file, (request, answer) in zip(itertools.cycle((one, two, three)), CONVERSATION):
                assert ask(file, request, answer.count(b"\n")) == answer
            check_largest(two, three)
            check_expiry((one, two, three))
            assert {"curr_connections", "shard0:leader", "shard1:chosen"} < stats(three).keys()


def test_the_largest_values_cross_between_actors_that_keep_moving(tmp_path):
    def write_and_read(number, address):
        with client(address) as file:
            for turn in range(3):
                value = bytes([8 * turn + number]) * MIB
                assert put(file, b"%d" % number, value[1:]) == STORED
                assert ask(file, b"append %d 0 0 1\r\n%s\r\n" % (number, value[:1])) == STORED
                assert get(file, b"%d" % number) == {b"%d" % number: value}

    keys = {"memtable_kib": 2048, "move_every_us": 200_000, "deadline_us": 60_000_000}
    with servers(tmp_path, **keys) as nodes, ThreadPoolExecutor(6) as pool:
        list(pool.map(write_and_read, range(6), addresses_of(nodes) * 2))


def test_a_follower_that_is_behind_the_log_still_answers_its_writes_once(tmp_path):
    with servers(tmp_path, memtable_kib=64) as nodes:
        addresses = addresses_of(nodes)
        with client(addresses[0]) as file:
            leader = stats(file)["shard0:leader"]
        follower = leader % 3 + 1
        with client(addresses[leader - 1]) as ahead, client(addresses[follower - 1]) as behind:
            assert put(ahead, b"count", b"0") == STORED
            with nodes.suspended("host" + str(follower).replace("1", "")):
                for n in itertools.count():
                    assert put(ahead, b"%d" % n, bytes(MIB // 2)) == STORED
                    if stats(behind)["shard0:chosen"] + 8 < stats(ahead)["shard0:chosen"]:
                        break
                assert ask(behind, b"incr count 5\r\n") == b"5\r\n"
                assert ask(behind, b"add count 0 0 1\r\n1\r\n") == b"NOT_STORED\r\n"
            assert get(behind, b"count") == {b"count": b"5"}


def test_without_a_majority_each_request_gets_one_error_and_the_connection_lasts(tmp_path):
    with (
        servers(tmp_path, lease_us=400_000, deadline_us=500_000) as nodes,
        client(addresses_of(nodes)[0]) as file,
    ):
        with nodes.suspended("soc2", "soc3"):
            assert put(file, b"a", b"1").startswith(b"SERVER_ERROR no majority")
            answers = ask(file, b"get a b c\r\nversion\r\n", 2).splitlines()
            assert [line.split()[0] for line in answers] == [b"SERVER_ERROR", b"VERSION"]
        wait_for(lambda: put(file, b"a", b"2") == STORED)


def write_sample(data):
    with servers(data, memtable_kib=1) as nodes, client(addresses_of(nodes)[0]) as file:
        for n in range(SAMPLE_KEYS):
            assert put(file, b"key%d" % n, b"value %d" % n) == STORED
        assert ask(file, b"delete key3\r\n") == b"DELETED\r\n"
        assert ask(file, b"append key0 0 0 1\r\n!\r\n") == STORED


def test_files_of_format_1_open_and_an_emptied_replica_copies_them(tmp_path):
    data = shutil.copytree(SAMPLE, tmp_path / "data")
    shutil.rmtree(data / "server1")
    expected = {b"key%d" % n: b"value %d" % n for n in range(SAMPLE_KEYS) if n != 3}
    with servers(data) as nodes, client(addresses_of(nodes)[0]) as file:
        assert get(file, b"key3", *expected) == expected | {b"key0": b"value 0!"}
        wait_for(lambda: stats(file)["shard0:voter"])
        assert stats(file)["shard0:stored"] > 30


def flip(path, offset, bits):
    content = bytearray(path.read_bytes())
    content[offset] ^= bits
    path.write_bytes(content)


def logs(shard):
    return sorted((shard / "log").iterdir(), key=lambda path: int(path.name[4:]))


@pytest.mark.parametrize(
    ("harm", "words"),
    [
        (lambda shard: flip(logs(shard)[0], 8, 3), "has format 2, and this version reads format 1"),
        (lambda shard: flip(logs(shard)[0], 70, 1), "is damaged at byte 32"),
        (lambda shard: logs(shard)[-1].unlink(), "is missing"),
        (lambda shard: shutil.rmtree(shard / "log"), "log has lost its files"),
        (lambda shard: shutil.rmtree(shard / "tables"), "are missing, or older than it"),
    ],
)
def test_a_harmed_folder_is_named(tmp_path, harm, words):
    data = shutil.copytree(SAMPLE, tmp_path / "data")
    harm(data / "server1" / "shard0")
    with servers(data) as nodes:
        nodes.start()
        said = "".join(nodes.wait(name)[1] for name in nodes.processes)
        assert words in said
        assert "server1/shard0" in said


class Service:
    """`nictune run rkv`, whose processes are told by the test session's mark."""

    def __init__(self, cache, *options):
        self.cache, self.said = cache, []
        self.command = start("nictune", "run", "rkv", "--listen", "127.0.0.1:0", *options)
        self.reader = threading.Thread(target=self.read)
        self.reader.start()

    def read(self):
        for line in self.command.stdout:
            self.said.append(line)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.command.terminate()
        self.command.wait(120)
        self.reader.join()
        self.command.stdout.close()
        wait_for(lambda: not self.programs())

    def hear(self, pattern, count=1):
        def heard():
            found = re.findall(pattern, "".join(self.said))
            assert len(found) >= count or self.command.poll() is None, "".join(self.said)
            return len(found) >= count and found

        return wait_for(heard)

    def addresses(self):
        addresses = self.hear(r"(?:listening|serves) on ([\d.:]+\d)", 3)
        await_service(addresses[0])
        return addresses

    def programs(self):
        found = []
        for process in descendants(self.cache):
            with suppress(psutil.Error):
                found += [process] * Path(process.exe()).name.startswith("nictune-rkv")
        return found

    def programs_of(self, address, folder):
        """Its soc has the listener, and its host the files."""
        port = int(address.split(":")[1])
        return [
            process
            for process in self.programs()
            if any(one.laddr.port == port for one in process.net_connections("tcp"))
            or any(str(folder) in file.path for file in process.open_files())
        ]


def kill(processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()


def write_until_cut_off(address, name, acknowledged):
    with suppress(OSError), client(address) as file:
        for n in itertools.count():
            key = b"%s-%d" % (name, n)
            if not (answer := put(file, key, value := key * 4000)):
                return
            if answer == STORED:
                acknowledged[key] = value


def test_acknowledged_writes_outlive_all_processes_and_the_service_its_leader(tmp_path, cache):
    offer_the_tests_build(tmp_path)
    options, acknowledged = ("--data", tmp_path / "data", "--memory-mib", 4), {}
    with ThreadPoolExecutor(6) as pool, Service(cache, *options) as service:
        addresses = service.addresses()
        for n, address in enumerate(addresses * 2):
            pool.submit(write_until_cut_off, address, b"w%d" % n, acknowledged)
        wait_for(lambda: len(acknowledged) > 400)
        assert len(service.programs()) == 9
        kill(service.programs())
        assert list((tmp_path / "data").glob("server*/shard0/tables/table-*"))
        service.hear("is back on", 3)
        await_service(addresses[0])
        with client(addresses[0]) as file:
            assert get(file, *acknowledged) == acknowledged
            leader = stats(file)["shard0:leader"]
        victims = service.programs_of(addresses[leader - 1], tmp_path / "data" / f"server{leader}")
        assert len(victims) == 2
        kill(victims)
        with client(addresses[leader % 3]) as file:
            wait_for(lambda: put(file, b"meanwhile", b"served") == STORED)
        service.hear(f"server {leader} is back on {addresses[leader - 1]}", 2)
        await_service(addresses[leader - 1])
        with client(addresses[leader - 1]) as file:
            assert get(file, b"meanwhile") == {b"meanwhile": b"served"}
