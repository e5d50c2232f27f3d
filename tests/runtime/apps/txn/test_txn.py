"""txn on real processes, and through the command."""

import os
import random
import re
import shutil
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest
from builds import offer_the_tests_build
from command import assert_refused, descendants, nictune, start
from nodes import TESTBED, Nodes, run_tasks, wait_for

from nictune.harness.apps.options import Options
from nictune.harness.apps.txn import Txn
from nictune.harness.errors import InputError
from nictune.harness.testbeds.servers import with_servers

THREE = with_servers([TESTBED], 3)
ACCOUNTS = 6
# As the first version of the files left it after fill(), with `log_bytes` 1024. Never replace it.
SAMPLE = Path(__file__).parent / "format1"
SAMPLE_QUESTION = "get n; get gone; get late; get text; get empty; get k0; get k1; get k2; get k3"
SAMPLE_ANSWER = r'COMMITTED 41 nil nil "two\nlines" "" 0 1 2 3'


@contextmanager
def connected(port):
    with (
        socket.create_connection(("127.0.0.1", port), timeout=60) as connection,
        connection.makefile("rb") as answers,
    ):

        def ask(line):
            """As a client should, it tries again what has had no effect for a passing cause."""
            for _ in range(2000):
                connection.sendall(line.encode() + b"\n")
                answer = answers.readline().decode().removesuffix("\n")
                if not re.match("ABORTED (conflict|busy|unavailable)", answer):
                    break
            return answer

        yield ask


def nodes_for(data, build="release", options=None, **more):
    app = Txn(Options(listen="127.0.0.1:0", data=data, **options or {}))
    return Nodes("txn", [app.task(THREE) | more], build=build, testbed=THREE)


def port_of(nodes, name="soc"):
    return int(nodes.await_start()[name]["listening"].split(":")[1])


@contextmanager
def serving(data, build="release", options=None, **more):
    """It ends with SIGKILL."""
    with nodes_for(data, build, options, **more) as nodes, connected(port_of(nodes.start())) as ask:
        yield ask


def fill(ask):
    ask(r'put gone 1; put late 1; put text "two\nlines"; put empty ""; put k0 0; put k1 1')
    ask("delete gone; put k2 2")
    for _ in range(40):
        ask("add n 1")
    ask("delete late; put k3 3")
    assert ask("add n 1") == "COMMITTED 41"


def transfer(ask, rng):
    giver, taker = rng.sample(range(ACCOUNTS), 2)
    return ask(f"add a{giver} -7; add a{taker} 7; add transfers 1")


def audit(ask):
    """The count of transfers, none of which may be half done."""
    word, *balances, count = ask(
        "".join(f"get a{n};" for n in range(ACCOUNTS)) + "get transfers"
    ).split()
    assert word == "COMMITTED"
    assert sum(int(one) for one in balances if one != "nil") == 0
    return int(count.replace("nil", "0"))


def test_the_language_as_nc_sends_it(tmp_path):
    dialogue = [
        ("\ufeffput alice 100; put bob 5 \r", "COMMITTED"),
        ("if alice >= 30; add alice -30; add bob 30", "COMMITTED 70 35"),
        ("add bob 1; if alice >= 71; add alice -71", "ABORTED condition: command 2 is false"),
        ("get bob; put bob many words", "ERROR command 2: write put KEY VALUE"),
        ("", "ERROR the line is empty"),
        ("x" * 16385, "ERROR the line is longer than 16384 bytes"),
        (";".join(f"put {n:0128} {'v' * 370}" for n in range(32)), "COMMITTED"),
        (";".join(f"get {n:0128} 1" for n in range(32)), "COMMITTED" + " v" * 32),
        ("get alice; get bob; get carol", "COMMITTED 70 35 nil"),
    ]
    with nodes_for(tmp_path, "sanitized") as nodes:
        with connected(port_of(nodes.start())) as ask:
            for line, answer in dialogue:
                assert ask(line).startswith(answer)
            version = int(ask("version bob").split()[1])
            swap = f"if bob version {version}; delete bob; put bob 35; version bob"
            assert int(ask(swap).split()[1]) > version
            assert ask(swap) == "ABORTED condition: command 1 is false"
        with connected(port_of(nodes, "soc2")) as ask:
            assert ask("get alice").startswith("ERROR this server is a participant")


def test_a_full_store_refuses_whole_transactions_and_recovers(tmp_path):
    value, options = "v" * 4000, {"memory_mib": 4}

    def put(n):
        return ask(f"add count 1; put a{n} {value}; put b{n} {value}; put c{n} {value}")

    with serving(tmp_path, options=options, log_bytes=2**20) as ask:
        count = next(n for n in range(1000) if not put(n).startswith("COMMITTED"))
        assert 600 < count <= 2 * 4 * 2**20 // (3 * 4128)
        assert put(count) == "ABORTED full: a participant's store has no room"
        assert ask(f"get count; get a{count}; get b{count}; get c{count}").endswith(
            f" {count} nil nil nil"
        )
        # The log then has more in it than the stores could hold.
        for n in range(count):
            assert ask(f"delete a{n}; delete b{n}; delete c{n}") == "COMMITTED"
        for n in range(count, count + 500):
            assert put(n).startswith("COMMITTED")
        wait_for(lambda: not (tmp_path / "server1/log.00000001").exists())
    with serving(tmp_path, options=options) as ask:
        assert ask(f"get count; get a0; get c{count}") == f"COMMITTED {count + 500} nil {value}"


def test_the_first_format_still_opens_and_versions_go_on(tmp_path):
    data = shutil.copytree(SAMPLE, tmp_path / "data")
    with serving(data) as ask:
        assert ask(SAMPLE_QUESTION) == SAMPLE_ANSWER
        _, before, _, after = ask("version n; add n 1; version n").split()
        assert int(after) > int(before) >= 41


def test_no_sync_keeps_what_has_reached_the_system(tmp_path):
    with serving(tmp_path, options={"no_sync": True}) as ask:
        fill(ask)
        ask("put last the-very-last")
        wait_for(lambda: b"the-very-last" in (tmp_path / "server1/log.00000001").read_bytes())
    with serving(tmp_path) as ask:
        assert ask(SAMPLE_QUESTION) == SAMPLE_ANSWER


def change_byte(path, offset):
    content = bytearray(path.read_bytes())
    content[offset] += 1
    path.write_bytes(content)


def oldest_log(data):
    return min(data.glob("server1/log.*"))


def swap_participants(data):
    for old, new in (("server2", "spare"), ("server3", "server2"), ("spare", "server3")):
        (data / old).rename(data / new)


@pytest.mark.parametrize(
    ("harm", "words"),
    [
        (lambda data: change_byte(oldest_log(data), 8), r"log\.\d+ has format 2, and this version"),
        (lambda data: change_byte(oldest_log(data), 130), r"log\.\d+ is damaged at byte 96"),
        (lambda data: sorted(data.glob("server1/log.*"))[1].unlink(), r"log\.\d+ is missing"),
        (lambda data: change_byte(data / "server2/checkpoint.0", 8), "checkpoint.0 has format 2"),
        (lambda data: os.truncate(data / "server3/checkpoint.0", 100), "its end is missing"),
        (lambda data: shutil.rmtree(data / "server2"), "server2's checkpoint is missing"),
        (lambda data: shutil.rmtree(data / "server1"), "data belongs to another log"),
        (swap_participants, "checkpoint.0 belongs to another participant"),
    ],
)
def test_a_harmed_folder_is_refused_by_name(tmp_path, harm, words):
    data = shutil.copytree(SAMPLE, tmp_path / "data")
    harm(data)
    with nodes_for(data) as nodes:
        said = "\n".join(nodes.wait(name)[1] for name in nodes.start().processes)
        assert re.search(words, said), said


def test_the_built_in_load_runs_on_real_processes():
    task = Txn(Options(seconds=0.05, size=512, rate=2000, memory_mib=4)).task(THREE)
    (outcome,) = run_tasks("txn", [task], testbed=THREE)
    assert outcome.metrics["client"]["commits"] > 0


class Served:
    """`nictune run txn --listen`, whose processes have a mark of their own."""

    def __init__(self, cache, data):
        self.cache, self.mark = cache, str(data)
        arguments = ("run", "txn", "--listen", "127.0.0.1:0", "--data", data)
        self.command = start("nictune", *arguments, env=os.environ | {"TXN_TEST": self.mark})

    def __enter__(self):
        first = self.command.stdout.readline()
        assert "txn is listening on" in first, first + self.command.communicate(timeout=120)[0]
        self.port = int(re.search(r":(\d+);", first)[1])
        return self

    def __exit__(self, *_):
        self.command.terminate()
        self.said = self.command.communicate(timeout=120)[0]
        wait_for(lambda: not self.processes())

    def processes(self):
        marked = descendants(self.cache)
        return [one for one in marked if one.info["environ"].get("TXN_TEST") == self.mark]

    def kill(self):
        """Its helpers stay, to remove their temporary folders."""
        nodes = [one for one in self.processes() if one.name() == "nictune-txn"]
        assert len(nodes) == 9
        self.command.kill()
        for node in nodes:
            with suppress(psutil.NoSuchProcess):
                node.kill()


def test_commits_survive_sigkill_of_every_process(cache, tmp_path):
    offer_the_tests_build(cache)
    committed, killed = [], threading.Event()

    def keep_transferring(seed):
        rng = random.Random(seed)
        with suppress(OSError), connected(server.port) as ask:
            while (answer := transfer(ask, rng)).startswith("COMMITTED"):
                committed.append(int(answer.split()[-1]))
            assert killed.is_set() or answer.startswith("UNKNOWN"), answer

    with ThreadPoolExecutor(3) as pool, Served(cache, tmp_path / "data") as server:
        clients = [pool.submit(keep_transferring, seed) for seed in range(3)]
        wait_for(lambda: len(committed) >= 100)
        killed.set()
        server.kill()
    assert [client.result() for client in clients] == [None] * 3
    assert len(set(committed)) == len(committed)
    with Served(cache, tmp_path / "data") as server, connected(server.port) as ask:
        assert max(committed) <= audit(ask) <= len(committed) + 3
    assert (server.said.splitlines()[-1], server.command.returncode) == ("txn has stopped", 0)


def test_a_store_past_the_limit_gets_one_line():
    assert_refused(nictune("run", "txn", "--memory-mib", 2001), "--memory-mib is over the 2000")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"data": Path("kept")}, "--data does not apply to txn without --listen"),
        ({"listen": "127.0.0.1:0", "size": 64}, "--size does not apply to txn --listen"),
    ],
)
def test_options_that_do_not_apply_are_refused(options, words):
    with pytest.raises(InputError, match=words):
        Txn(Options(**options))
