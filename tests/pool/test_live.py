"""A pool of real processes. Its failover is slow here, so that no busy machine sets it off."""

import asyncio
import hashlib
import json
import os
import random
import re
import resource
import signal
import socket
import subprocess
import threading
from collections import Counter
from contextlib import ExitStack, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import psutil
import pytest
from command import assert_refused, descendants, nictune
from nodes import wait_for

from nictune.harness.errors import InputError
from nictune.harness.pool.client import ask
from nictune.harness.pool.folder import PoolFolder
from nictune.harness.pool.link import Link, LinkError, prove
from nictune.harness.pool.rates import parse_gbps

CARDS = """
failover_ms: 2500
cards:
  a: {cores: 5, engines: [regex], link: 20Mbps}
  b: {cores: 5, engines: [regex], link: 20Mbps}
  c: {cores: 5, engines: [regex], link: 20Mbps}
"""
FLAWS = ("reordered", "out_of_order", "wrong_result", "fresh_starts")


class Pool:
    def __init__(self, path):
        self.folder = PoolFolder(path)

    def command(self, *arguments):
        return nictune("pool", *arguments, "--pool", self.folder.path)

    def json(self, *arguments):
        done = self.command(*arguments, "--json")
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def ask(self, kind, **members):
        return ask(self.folder, kind, **members)

    def app(self):
        (app,) = self.ask("status")["apps"]
        return app

    def cards(self):
        return {one["card"] for stage in self.app()["stages"] for one in stage["replicas"]}

    def card(self, name):
        return next(card for card in self.ask("status")["cards"] if card["name"] == name)

    def carries_on(self, packets=300):
        before = wait_for(lambda: self.app()["counts"])["frames"]
        wait_for(lambda: self.app()["counts"].get("frames", 0) > before + packets)
        return self.app()["counts"]


@pytest.fixture(scope="module")
def shared_pool(tmp_path_factory, cache):
    # A socket in it would have too long a path.
    pool = Pool(tmp_path_factory.mktemp("pool") / ("a long name {{ x }} " * 5))
    (file := pool.folder.path.with_name("cards.yaml")).write_text(CARDS)
    before = set(descendants(cache))
    pool.json("up", file)
    yield pool
    tokens = [node.token for node in pool.folder.read().nodes]
    assert pool.command("down").returncode == 0
    wait_for(lambda: not set(descendants(cache)) - before)
    assert not [p for t in tokens for top in ("/tmp", "/dev/shm") for p in Path(top).glob(f"*{t}*")]
    assert not pool.folder.private.exists()
    assert "Traceback" not in (pool.folder.path / "controller.log").read_text()


@pytest.fixture
def pool(shared_pool):
    yield shared_pool
    for app in shared_pool.ask("status")["apps"]:
        shared_pool.ask("remove", name=app["name"])
    if not all(card["is_up"] for card in shared_pool.ask("status")["cards"]):
        shared_pool.json("up")


def test_an_app_scales_and_outlives_its_controller_and_its_cards(pool):
    pool.json("submit", Path(__file__).with_name("checked.c"), "--target", "8Mbps", "--size", 1000)
    assert len(pool.cards()) == 1
    for gbps, cards in ((0.04, 3), (0.005, 1), (0.025, 2)):
        pool.ask("scale", name="checked", gbps=gbps)
        before = pool.carries_on()["frames"]
        totals = pool.ask("states", name="checked", lists=False)["count"]
        assert before <= totals["packets"] <= pool.carries_on()["entered"]
        assert (len(pool.cards()), totals["states"]) == (cards, 128)

    controller = psutil.Process(pool.ask("status")["controller_pid"])
    pids, cards = pool.card("a")["pids"], pool.cards()
    controller.kill()
    wait_for(lambda: not controller.is_running() or controller.status() == "zombie")
    counts = pool.carries_on()
    assert (pool.card("a")["pids"], pool.cards(), pool.app()["target_gbps"]) == (pids, cards, 0.025)
    assert counts["moves"] > 100
    assert not any(counts[name] for name in ("lost", "gap", *FLAWS))

    victim = min(cards)
    frozen = psutil.Process(pool.card(victim)["pids"]["checked"])
    frozen.suspend()
    wait_for(lambda: victim not in pool.cards())
    pool.carries_on()
    frozen.resume()
    wait_for(lambda: not pool.app()["problems"])
    pool.ask("scale", name="checked", gbps=0.04)
    pool.carries_on(2000)

    os.kill(pool.card(victim)["pid"], signal.SIGKILL)
    wait_for(lambda: victim not in pool.cards())
    assert 0.03 < pool.app()["placed_gbps"] <= 0.032
    assert "problem: the pool lacks" in pool.command("status").stdout
    pool.carries_on()
    pool.json("up")
    wait_for(lambda: pool.app()["placed_gbps"] == 0.04)
    counts = pool.carries_on()
    assert min(counts["lost"], counts["recoveries"]) > 0
    assert not any(counts[name] for name in FLAWS)
    assert pool.json("state", "checked", "--totals")["count"]["states"] == 128


def test_a_target_that_cannot_be_met_is_refused_with_one_that_can(pool):
    refused = pool.command("submit", "ipsec-gateway", "--target", "1Mbps")
    assert (refused.returncode, "lacks a card with the engine aes_gcm" in refused.stderr) == (
        2,
        True,
    )
    pool.json("submit", "flow-monitor", "--target", "1Mbps", "--flows", 3)
    refused = pool.command("scale", "flow-monitor", "--target", "10Gbps")
    assert_refused(refused, "lacks links")
    assert pool.app()["target_gbps"] == 0.001
    most = parse_gbps(refused.stderr.split()[-1])
    assert 0.047 < most <= 0.048
    pool.ask("scale", name="flow-monitor", gbps=most)
    pool.carries_on()
    assert len(pool.ask("states", name="flow-monitor", lists=True)) == 3
    with pytest.raises(InputError, match="its apps are: flow-monitor"):
        pool.ask("remove", name="other")


def test_a_capture_is_checked_and_an_apps_files_go_with_it(pool, tmp_path):
    (tmp_path / "rules").write_text("allow any any any")
    files = ("--rules", tmp_path / "rules", "--pcap-in", tmp_path / "rules")
    refused = pool.command("submit", "firewall", "--target", "1Mbps", *files)
    assert (refused.returncode, "it is no pcap" in refused.stderr) == (2, True)
    folders = [Path(f"/dev/shm/nictune-pool-{node.token}") for node in pool.folder.read().nodes]
    assert all(folder.exists() for folder in folders)
    assert not [
        one for folder in (*folders, pool.folder.private) for one in folder.glob("firewall*")
    ]


def test_only_who_knows_the_secret_is_heard_or_believed(pool):
    node, secret = pool.folder.read().nodes[0], pool.folder.secret_path.read_text()
    host, port = node.address.split(":")
    with socket.create_connection((host, port)) as line, line.makefile("rb") as said:
        proof = prove("a guess", f"to {node.name}", json.loads(said.readline())["challenge"])
        line.sendall(json.dumps({"proof": proof, "type": "quit"}).encode() + b"\n")
        with suppress(ConnectionResetError):
            assert not said.read().strip()
    assert pool.card(node.name)["is_up"]

    async def pretend(reader, writer):
        writer.write(b'{"challenge": "1"}\n')
        writer.write(
            json.dumps({"proof": json.loads(await reader.readline())["proof"]}).encode() + b"\n"
        )
        writer.close()

    async def call():
        async with await asyncio.start_server(pretend, "127.0.0.1", 0) as server:
            await Link.open(f"127.0.0.1:{server.sockets[0].getsockname()[1]}", "a", secret)

    with pytest.raises(LinkError, match="does not know the pool's secret"):
        asyncio.run(call())
    shown = [" ".join(p.info["cmdline"] or ()) for p in psutil.process_iter(["cmdline"])]
    assert secret not in " ".join([*shown, pool.folder.state_path.read_text()])


BLOB = random.Random(1).randbytes(300_000)


class Handler(BaseHTTPRequestHandler):
    protocol_version, wbufsize = "HTTP/1.1", -1

    def answer(self, body):
        self.send_response(200)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body * (self.command != "HEAD"))

    def do_GET(self):
        if self.path == "/endless":
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            while True:
                self.wfile.write(BLOB)
        self.answer(BLOB if self.path == "/blob" else b"%d\n" % self.server.server_port)

    def do_HEAD(self):
        self.do_GET()

    def do_POST(self):
        self.answer(hashlib.sha256(self.rfile.read(int(self.headers["Content-Length"]))).digest())

    def log_message(self, *_):
        pass


@contextmanager
def http_server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.handle_error = lambda *_: None
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()


def curl(*arguments, **options):
    command = ["curl", "-sS", "--noproxy", "*", "--max-time", "120", *arguments]
    return subprocess.run(command, capture_output=True, check=True, **options).stdout


def check_that_too_many_are_refused(host, port):
    hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard_limit, hard_limit))
    with ExitStack() as held:
        lines = [
            held.enter_context(socket.create_connection((host, port), 60)) for _ in range(2049)
        ]
        assert lines[-1].recv(1) == b""
        lines[0].sendall(b"GET / HTTP/1.0\r\n\r\n")
        assert b"200 OK" in lines[0].recv(100)


def test_the_balancer_serves_curl_and_wrk_while_it_scales(pool):
    with http_server() as one, http_server() as two, socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        backends = [f"--backend=127.0.0.1:{port}" for port in (one, two)]
        app = pool.json(
            "submit", "load-balancer", "--target", "1Mbps", "--listen", "127.0.0.1:0", *backends
        )
        url = f"http://{app['listening']}/"
        assert Counter(map(int, curl(*[url] * 6).split())) == {one: 3, two: 3}
        assert curl("-I", url, url, url).count(b"200 OK") == 3
        assert curl(url + "blob") == BLOB
        assert curl("--data-binary", "@-", url, input=BLOB) == hashlib.sha256(BLOB).digest()
        assert curl("-i", "-X", "NO SUCH", url).startswith(b"HTTP/1.1 400")
        assert Counter(map(int, curl("--http2", url, url).split())) == {one: 1, two: 1}
        host, port = app["listening"].split(":")
        with socket.create_connection((host, port), 100) as line, line.makefile("rb") as said:
            line.sendall(b"GET /blob HTTP/1.0\r\n\r\n")
            assert said.read().endswith(BLOB)
        with socket.create_connection((host, port), 100) as line:
            line.sendall(b"GET /endless HTTP/1.1\r\n\r\n")
            assert line.recv(1)

        with subprocess.Popen(
            ["wrk", "-t1", "-c4", "-d2s", "--timeout", "60s", url],
            stdout=subprocess.PIPE,
            text=True,
        ) as wrk:
            while wrk.poll() is None:
                pool.ask("scale", name="load-balancer", gbps=random.choice((0.001, 0.04)))
            said = wrk.stdout.read()
        assert int(re.search(r"(\d+) requests in", said)[1]) > 0
        assert not re.search("Socket errors|Non-2xx", said), said
        assert pool.app()["counts"]["moves"]
        wait_for(
            lambda: (
                not pool.ask("states", name="load-balancer", lists=False)["balance"]["connections"]
            )
        )

        check_that_too_many_are_refused(host, port)

        pool.ask("remove", name="load-balancer")
        backends[1] = f"--backend=127.0.0.1:{deaf.getsockname()[1]}"
        app = pool.json(
            "submit", "load-balancer", "--target", "1Mbps", "--listen", "127.0.0.1:0", *backends
        )
        said = curl(
            "-o/dev/null", "-w", "%{http_code} ", f"http://{app['listening']}/[1-20]"
        ).split()
        assert set(said) == {b"200", b"502"}
