"""analytics from end to end: simulated, on real processes, and through the command."""

import json
import random
import re
import socket
import subprocess
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from builds import offer_the_tests_build
from command import assert_refused, nictune, start
from nodes import TESTBED, Nodes, run_tasks, wait_for
from simulations import card_testbed, simulate

from nictune.harness.apps.analytics import Analytics
from nictune.harness.apps.options import Options
from nictune.harness.errors import InputError
from nictune.harness.paths import ROOT
from nictune.harness.sim.cards import load_card

LIQUIDIO = card_testbed("liquidio-cn2350")


def simulated(options, **more):
    app = Analytics(Options(**{"seconds": 0.003} | options))
    (outcome,) = simulate(LIQUIDIO, "analytics", [app.task(LIQUIDIO) | more])
    return outcome


def total(outcome, metric):
    return sum(own.get(metric, 0) for own in outcome.metrics.values())


def talk(port, text):
    """As nc does."""
    with socket.create_connection(("127.0.0.1", port), timeout=60) as connection:
        connection.sendall(text)
        connection.shutdown(socket.SHUT_WR)
        with connection.makefile("rb") as answers:
            return answers.read().splitlines()


class WithTelemetry:
    members = TESTBED.members

    @staticmethod
    def node(role, folder):
        return TESTBED.node(role, folder) | {"telemetry": role}


def fewest_moves(nodes):
    """Of any filter, counter or ranker."""
    (path,) = nodes.folder.glob("dpdk/soc/dpdk_telemetry.v2")
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as telemetry:
        telemetry.settimeout(60)
        telemetry.connect(str(path))
        telemetry.recv(2**14)
        telemetry.send(b"/nictune/actors")
        actors = json.loads(telemetry.recv(2**14))["/nictune/actors"].values()
    return min(actor["migrations"] for actor in actors if actor["name"] != "gate")


@contextmanager
def serving(options, build="release", **more):
    task = Analytics(Options(listen="127.0.0.1:0", **options)).task(TESTBED) | more
    with Nodes("analytics", [task], build=build, testbed=WithTelemetry) as nodes:
        yield nodes, int(nodes.start().await_start()["soc"]["listening"].split(":")[1])


@pytest.mark.parametrize(("build", "first", "seeds"), [("release", 0, 120), ("sanitized", 120, 12)])
def test_simulated_rankings_are_exact_despite_moves_and_refusals(tmp_path, build, first, seeds):
    card = tmp_path / "card.json"
    card.write_text(load_card("bluefield2").hardware.model_dump_json())
    program = ROOT / "build" / build / "tests/runtime/apps/analytics/simulate_analytics"
    done = subprocess.run(
        [program, card, str(first), str(seeds)], capture_output=True, text=True, timeout=240
    )
    assert done.returncode == 0, done.stdout + done.stderr
    counts = json.loads(done.stdout)
    assert counts["migrations"] > 3 * seeds
    assert counts["refusals"] > 50 * seeds


@pytest.mark.parametrize(
    ("actor", "scheduler"), [("filter", "drr"), ("counter", "hybrid"), ("ranker", "fcfs")]
)
def test_the_load_loses_nothing_while_an_actor_moves(actor, scheduler):
    options = {"size": 256, "threads": 4, "rate": 100_000, "static": True, "scheduler": scheduler}
    outcome = simulated(options, move=actor, move_every_us=200, moves=2)
    assert total(outcome, "migrations") == 2
    assert outcome.metrics["client"]["lost"] == 0
    assert total(outcome, "tuples_counted") == outcome.metrics["client"]["tuples_kept"] > 0


def test_more_requests_than_a_mailbox_holds_lose_nothing():
    options = {"size": 128, "threads": 3, "static": True, "scheduler": "drr"}
    outcome = simulated(options, depth=600, counters=1, counter_keys=4096)
    assert outcome.metrics["client"]["lost"] == 0
    assert total(outcome, "tuples_counted") == outcome.metrics["client"]["tuples_kept"] > 0


@pytest.mark.parametrize("size", [64, 1514])
def test_requests_are_filled_with_words_that_follow_zipf(size):
    options = {"size": size, "threads": 4, "host_only": True, "pattern": "", "top": 4}
    outcome = simulated(options)
    client, room = outcome.metrics["client"], size - 46
    assert client["tuples_kept"] == client["tuples"]
    assert max(1, room // 10) <= client["tuples"] / client["answers"] <= (room + 1) / 5
    first, *others = Analytics(Options()).summary(outcome)["ranking"].values()
    assert [first / count for count in others] == pytest.approx([2, 3, 4], rel=0.15)


def test_it_scales_over_a_cards_cores():
    options = {"size": 512, "static": True, "scheduler": "fcfs"}
    one, all_ = (simulated(options | {"threads": n}).metrics["client"]["mops"] for n in (1, 12))
    assert all_ > 9 * one


@pytest.mark.parametrize("scheduler", ["hybrid", "fcfs", "drr"])
def test_real_rankings_are_exact_while_every_actor_moves(scheduler):
    rng, words = random.Random(scheduler), [f"{mark}é{n}" for n in range(90) for mark in "#@"]
    weights, counts = [1 / rank for rank in range(1, len(words) + 1)], Counter()
    options = {"pattern": r"^#\w", "top": 100, "window_ms": 3_600_000, "scheduler": scheduler}

    def send(lines):
        receipts = [b"OK %d" % sum(word[0] == "#" for word in line) for line in lines]
        assert talk(port, "\n".join(map(" ".join, lines)).encode()) == receipts

    def has_moved_under_load():
        texts = [[rng.choices(words, weights, k=k) for k in (1, 5, 30, 900)] for _ in range(6)]
        counts.update(word for text in texts for line in text for word in line if word[0] == "#")
        list(clients.map(send, texts))
        return fewest_moves(nodes) >= before + 2

    with (
        serving(options, move_every_us=100, counters=2, counter_keys=90) as (nodes, port),
        ThreadPoolExecutor(6) as clients,
    ):
        before = fewest_moves(nodes)
        wait_for(has_moved_under_load)
        ranked = sorted(counts.items(), key=lambda tally: (-tally[1], tally[0].encode()))
        right = " ".join(["TOP", *(f"{word} {count}" for word, count in ranked)]).encode()
        assert talk(port, b"?\n?cached\n") == [right, right]


def test_the_real_load_is_counted_once():
    task = Analytics(Options(seconds=0.1, size=512)).task(TESTBED)
    (outcome,) = run_tasks("analytics", [task | {"move_every_us": 1000, "moves": 3}])
    assert outcome.metrics["soc"]["migrations"] > 0
    assert total(outcome, "tuples_counted") == outcome.metrics["client"]["tuples_kept"] > 0


def test_the_language_and_its_limits():
    longest, slow = b"x" * 31, b"a" * 30 + b"!"
    dialogue = [
        (b"?", b"TOP"),
        (b"", b"OK 0"),
        (b"\xef\xbb\xbfb  ab\ta b \r", b"OK 4"),
        (b"skip! " + slow, b"OK 0 DROPPED 1"),
        (longest + b" x" + longest, b"OK 1 DROPPED 1"),
        (b"\xef\xbb\xbf? \r", b"TOP b 2 a 1 ab 1 " + longest + b" 1"),
        (b" ?why", b"OK 1"),
        (b"new new a", b"OK 1 DROPPED 2"),
        (b"a " * 8192, b"OK 8192"),
        ("b\u00a0b\u2009b\u202fb\u3000b\u00a0".encode(), b"OK 5"),
        (b"?why", b"ERROR ask ? or ?cached; put a space before words that start with ?"),
        ("a".encode("utf-16"), b"ERROR the line has a zero byte; send UTF-8, not UTF-16"),
        (b"\xff! \xe2\x80", b"OK 0"),
        (b"a " * 8193, b"ERROR the line is longer than 16384 bytes"),
        (b"?", b"TOP a 8194 b 7 ?why 1 ab 1"),
    ]
    options = {"pattern": r"^\??(\w|\w\w)+$", "top": 4, "window_ms": 3_600_000}
    with serving(options, "sanitized", counters=1, counter_keys=5) as (_, port):
        lines, answers = zip(*dialogue, strict=True)
        assert talk(port, b"\n".join(lines)) == list(answers)


def test_run_serves_and_forgets(cache):
    offer_the_tests_build(cache)
    server = start("nictune", "run", "analytics", "--listen", "127.0.0.1:0", "--window-ms", 1000)

    def is_counted():
        *receipts, ranking = talk(port, b"to be or not to be\n?\n")
        assert receipts == [b"OK 6"]
        return ranking.split()[1::2] == [b"be", b"to", b"not", b"or"]

    try:
        port = int(re.search(r"listening on [\d.]+:(\d+)", server.stdout.readline())[1])
        wait_for(is_counted)  # a busy computer may take longer than the window
        wait_for(lambda: talk(port, b"?cached") == [b"TOP"])
    finally:
        server.terminate()
        said = server.communicate(timeout=120)[0]
    assert (said.splitlines()[-1], server.returncode) == ("analytics has stopped", 0)


def test_run_prints_the_final_ranking(cache):
    offer_the_tests_build(cache)
    arguments = "run analytics --testbed sim:bluefield2 --seconds 0.002 --threads 2 --top 3"
    done = nictune(*arguments.split())
    assert done.returncode == 0, done.stderr
    rows = [line.split()[1:] for line in done.stdout.splitlines() if line.startswith("ranking")]
    assert [word for word, _ in rows] == ["#baba", "#kazavare", "#savepa"]
    assert int(rows[0][1]) > int(rows[1][1]) > int(rows[2][1]) > 0


def test_a_bad_pattern_gets_one_line():
    refusal = nictune("run", "analytics", "--pattern", "a(b")
    assert_refused(refusal, "--pattern is wrong at byte 3: missing closing parenthesis")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"pattern": "a" * 4097}, "at most 4096 bytes"),
        ({"pattern": "\udcff"}, "UTF-8"),
        ({"listen": "127.0.0.1:0", "rate": 5}, "--rate does not apply"),
    ],
)
def test_bad_options_are_refused(options, words):
    with pytest.raises(InputError, match=words):
        Analytics(Options(**options))
