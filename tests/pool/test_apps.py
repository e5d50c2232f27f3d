"""The pipelines on captures, against tshark, Scapy and zlib."""

import json
import random
import struct
import subprocess
import zlib
from collections import Counter
from dataclasses import replace
from itertools import compress

import pytest
from captures import LIQUIDIO, pcap, read_records, records_of, run
from command import nictune
from corpus import CORPUS, needs_corpus
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from scapy.layers.inet import GRE, ICMP, IP, TCP, UDP, fragment
from scapy.layers.inet6 import IPv6, IPv6ExtHdrDestOpt
from scapy.layers.ipsec import ESP, SecurityAssociation
from scapy.layers.l2 import ARP, Dot1Q, Ether

from nictune.harness.apps.catalog import make_app
from nictune.harness.apps.options import Options
from nictune.harness.apps.pipelines import pooled_app, read_patterns
from nictune.harness.errors import InputError, NictuneError
from nictune.harness.paths import ROOT
from nictune.harness.testbeds.choice import choose

ETHER = Ether(src="02:00:00:00:00:01", dst="02:00:00:00:00:02")
V4, V6 = IP(src="10.0.0.1", dst="192.0.2.9"), IPv6(src="fd00::1", dst="fd00::2")
TEXT = b"the same words again and again, " * 20
KEY = bytes(range(20))


@pytest.fixture
def send(tmp_path):
    """Gives the app, its counts that are not 0, and what passed."""

    def through(name, records, build="release", make=pooled_app, link=1, **options):
        (tmp_path / "in").write_bytes(pcap(records, link))
        (tmp_path / "out").unlink(missing_ok=True)
        app = make(name, Options(pcap_in=tmp_path / "in", pcap_out=tmp_path / "out", **options))
        app.check(choose("sim:liquidio-cn2350"))
        counts = run(app, LIQUIDIO, build)["client"]
        return app, {name: n for name, n in counts.items() if n}, read_records(tmp_path / "out")

    return through


def tsharks_flows(path):
    """By each frame's outermost headers."""
    options = ("-o", "ip.defragment:FALSE", "-o", "ipv6.defragment:FALSE")
    command = ["tshark", "-n", "-r", path, *options, "-T", "json", "--no-duplicate-keys"]
    packets, sizes = Counter(), Counter()
    for frame in json.loads(subprocess.run(command, capture_output=True, check=True).stdout):
        layers = {
            n: v[0] if isinstance(v, list) else v for n, v in frame["_source"]["layers"].items()
        }
        stack = layers["frame"]["frame.protocols"].split(":")
        if not (ip := next((name for name in stack if name in ("ip", "ipv6")), None)):
            continue
        above = [name for name in stack[stack.index(ip) + 1 :] if not name.startswith("ipv6.")]
        known = {"tcp": 6, "udp": 17, "icmpv6": 58}
        number = int(layers[ip]["ip.proto"]) if ip == "ip" else known[above[0]]
        ports = [
            int(layers[above[0]][f"{above[0]}.{end}port"]) if above[0] in ("tcp", "udp") else 0
            for end in ("src", "dst")
        ]
        flow = (layers[ip][f"{ip}.src"], layers[ip][f"{ip}.dst"], number, *ports)
        packets[flow] += 1
        sizes[flow] += int(layers["frame"]["frame.len"])
    return {flow: (packets[flow], sizes[flow]) for flow in packets}


def by_flow(listing):
    names = ("src", "dst", "proto", "sport", "dport")
    found = {tuple(one[name] for name in names): (one["packets"], one["bytes"]) for one in listing}
    assert len(found) == len(listing)
    return found


@needs_corpus
def test_the_monitor_counts_the_public_captures_as_tshark_does():
    paths = sorted(CORPUS.glob("pcap/*/*.pcap"))
    assert len(paths) >= 9
    for path in paths:
        app = pooled_app("flow-monitor", Options(pcap_in=path))
        app.check(choose("sim:liquidio-cn2350"))
        run(app)
        assert by_flow(app.listing()) == tsharks_flows(path), path


def mixed_frames():
    rng = random.Random(1)
    frames = [
        ETHER / Dot1Q(vlan=5) / V4 / TCP(sport=1, dport=2) / bytes(20_000),
        ETHER / V6 / IPv6ExtHdrDestOpt() / UDP(sport=3, dport=4) / TEXT,
        ETHER / V4 / GRE() / V4 / UDP(),
        ETHER / V4 / ICMP(type=3) / V4 / UDP(),
        ETHER / ARP(),
        *(ETHER / part for part in fragment(V4 / UDP(sport=5, dport=6) / bytes(3000))),
        *(
            ETHER / IP(src=f"10.1.{n}.1", dst="10.0.0.1") / UDP(sport=7, dport=8)
            for n in range(200)
        ),
    ]
    whole = [bytes(frame) for frame in frames]
    return [*whole, *rng.choices(whole, k=1200)]


def test_the_command_lists_flows_as_tshark_does_and_passes_every_frame(tmp_path):
    # Its times span more than a flow's lifespan.
    records = records_of(mixed_frames())
    (tmp_path / "in").write_bytes(pcap(records))
    done = nictune(
        "run",
        "flow-monitor",
        "--pcap-in",
        tmp_path / "in",
        "--pcap-out",
        tmp_path / "out",
        "--json",
    )
    assert by_flow(json.loads(done.stdout)) == tsharks_flows(tmp_path / "in")
    assert read_records(tmp_path / "out") == records


def test_the_monitor_counts_bytes_as_another_link_has_them(send):
    records = records_of([V4 / UDP(sport=1, dport=2) / TEXT], snap_bytes=40)
    app, _, passed = send("flow-monitor", records, link=101)
    assert ([one["bytes"] for one in app.listing()], passed) == ([28 + len(TEXT)], records)


def test_flows_that_find_no_room_fail_the_run():
    app = pooled_app("flow-monitor", Options(memory_mib=4, flows=100_000, size=64, seconds=0.15))
    with pytest.raises(NictuneError, match="raise --memory-mib"):
        run(app)


def test_ipcomp_shrinks_what_it_can_and_leaves_the_rest(send):
    shrunk = [ETHER / V4 / UDP() / TEXT, ETHER / Dot1Q() / V6 / TCP() / TEXT]
    noise = random.Random(1).randbytes(900)
    kept = [ETHER / V4 / UDP() / noise, ETHER / V4 / UDP() / b"short", ETHER / ARP()]
    kept += [ETHER / IP(flags="MF") / TEXT, ETHER / V6 / IPv6ExtHdrDestOpt() / UDP() / TEXT]
    kept += [ETHER / V4 / UDP() / bytes(30_000)]
    _, counts, passed = send("ipcomp-gateway", records_of(shrunk + kept))
    assert (counts["compressed"], [one.data for one in passed[2:]]) == (2, list(map(bytes, kept)))
    for before, after, layer in zip(shrunk, passed, (IP, IPv6), strict=False):
        ip, body = Ether(after.data)[layer], bytes(Ether(after.data)[layer].payload)
        assert body[:4] == bytes([17 if layer is IP else 6, 0, 0, 2])
        assert zlib.decompress(body[4:], -15) == bytes(before[layer].payload)
        rebuilt = V4.copy() if layer is IP else V6.copy()
        setattr(rebuilt, "proto" if layer is IP else "nh", 108)
        assert bytes(ip) == bytes(rebuilt / body)


def test_a_match_blocks_its_direction_of_the_flow(send, tmp_path):
    (tmp_path / "patterns").write_bytes(b"\xef\xbb\xbf# ours\r\n (?i)evil\\d \r\n")
    out, back = (
        ETHER / V4 / TCP(flags="A"),
        ETHER / IP(src=V4.dst, dst=V4.src) / TCP(sport=80, dport=20, flags="A"),
    )
    frames = [out / b"evil", out / b"EVIL1", out / b"calm", back / b"calm", ETHER / ARP()]
    frames += [ETHER / V6 / TCP(flags=flags) for flags in ("", "FPU", "SF")]
    records = records_of([*frames, ETHER / V6 / UDP() / bytes(10_000)])
    app, counts, passed = send("intrusion-detection", records, patterns=tmp_path / "patterns")
    assert passed == [records[0], records[3], records[4]]
    assert [counts[name] for name in ("matched", "blocked", "anomalous", "cut_short")] == [
        1,
        1,
        3,
        1,
    ]
    assert [(one["src"], one["matches"], one["blocked"]) for one in app.listing()] == [
        (V4.src, 1, 1)
    ]


@pytest.mark.parametrize(
    "content", [b"", b"# none\n", b"a\0b", b"a" * 2**20 + b"\nb", "é".encode("utf-16")]
)
def test_a_file_without_patterns_is_refused(tmp_path, content):
    (tmp_path / "patterns").write_bytes(content)
    with pytest.raises(InputError, match="patterns"):
        read_patterns(tmp_path / "patterns")


def tunnelled(teid, inner, flags=0x30, options=b""):
    header = struct.pack("!BBHI", flags, 255, len(options) + len(inner), teid) + options
    return (
        ETHER
        / IP(src="198.51.100.1", dst="198.51.100.2")
        / UDP(sport=2152, dport=2152)
        / (header + bytes(inner))
    )


@pytest.mark.parametrize("name", ["ipsec-gateway", "packet-inspection"])
def test_what_is_harmless_is_sealed_so_that_scapy_opens_it(send, tmp_path, name):
    (tmp_path / "tunnel").write_text(
        f"source: 192.0.2.1\ndestination: 192.0.2.2\nspi: 4660\nkey: '{KEY.hex()}'"
    )
    frames = [tunnelled(1, V4 / UDP() / text) for text in (TEXT, b"GET /etc/passwd", b"x")]
    _, counts, passed = send(name, records_of(frames), tunnel=tmp_path / "tunnel")
    association = SecurityAssociation(
        ESP, 4660, crypt_algo="AES-GCM", crypt_key=KEY, tunnel_header=IP()
    )
    opened = [bytes(association.decrypt(Ether(one.data)[IP])) for one in passed]
    assert (counts["matched"], opened) == (1, [bytes(frames[0][IP]), bytes(frames[2][IP])])


def test_the_pools_firewall_agrees_with_the_plain_one(send, tmp_path):
    (tmp_path / "rules").write_text(
        "deny udp 10.1.16.0/20 any\nallow udp any any\nallow tcp any any\n"
    )
    records, rules = records_of(mixed_frames()), tmp_path / "rules"
    (_, own, passed), (_, plain, expected) = (
        send("firewall", records, make=make, rules=rules) for make in (pooled_app, make_app)
    )
    assert passed == expected
    assert all(own[name] == plain[name] for name in ("denied", "unmatched", "not_ip"))


def test_usage_is_by_the_tunnel_and_without_its_headers(send):
    small, large = V4 / UDP() / b"abc", V6 / TCP() / TEXT
    frames = [tunnelled(7, small), tunnelled(7, large, 0x32, bytes(4)), ETHER / V4 / UDP()]
    frames += [tunnelled(2**32 - 1, small, 0x34, bytes([0, 0, 0, 0x85, 1, 0, 9, 0]))]
    app, counts, passed = send("usage-reporting", records_of(frames))
    found = {one["teid"]: (one["packets"], one["user_bytes"]) for one in app.listing()}
    assert found == {7: (2, len(small) + len(large)), 2**32 - 1: (1, len(small))}
    assert (counts["not_gtp"], len(passed)) == (1, 4)


def at_times(pairs):
    stamps = (divmod(round(1e6 * seconds), 10**6) for seconds, _ in pairs)
    records = records_of(frame for _, frame in pairs)
    return [
        replace(one, seconds=1000 + s, fraction=us)
        for one, (s, us) in zip(records, stamps, strict=True)
    ]


def test_a_flood_is_dropped_as_a_sliding_window_says(send):
    rng, sent, time_s = random.Random(1), [], 0
    for _ in range(400):
        time_s += rng.choice((0.003, 0.02, 0.02, 0.13, 0.02, 0.003, 1.3 * rng.random()))
        sent.append((round(time_s, 6), rng.randrange(2)))
    frames = [bytes(tunnelled(1, IP(src=f"10.0.0.{n}") / UDP())) for n in range(2)]
    records = at_times([(time_s, frames[source]) for time_s, source in sent])
    panes = [(10 * one.seconds + one.fraction // 10**5, one.data) for one in records]
    recent = [
        sum(d == data and p > pane - 10 for p, d in panes[: n + 1])
        for n, (pane, data) in enumerate(panes)
    ]
    _, counts, passed = send("ddos-defence", records, limit=4)
    assert passed == [one for one, count in zip(records, recent, strict=True) if count <= 4]
    assert 50 < counts["flooded"] < 350


@pytest.mark.parametrize(
    "name",
    [
        "flow-monitor",
        "intrusion-detection",
        "ipcomp-gateway",
        "usage-reporting",
        "packet-inspection",
    ],
)
def test_damaged_frames_harm_nothing(send, name):
    rng = random.Random(1)
    whole = [
        *mixed_frames()[1:6],
        bytes(tunnelled(1, V6 / TCP() / TEXT, 0x34, bytes([0, 0, 0, 1, 1, 0, 0, 0]))),
    ]
    records = records_of(rng.choices(whole, k=3000))
    for number, one in enumerate(records):
        data = bytearray(one.data[: rng.choice((rng.randrange(130), 9999))])
        for _ in range(rng.randrange(4) * bool(data)):
            data[rng.randrange(min(len(data), 110))] = rng.choice((0, 1, 255, rng.randrange(256)))
        records[number] = replace(
            one, data=bytes(data), wire_bytes=rng.choice((len(data), one.wire_bytes))
        )
    assert send(name, records, "sanitized")[1]["frames"] == 3000


def test_what_hides_behind_another_link_header_is_scanned_too(send):
    labelled = [
        Ether(type=0x8847) / (bytes(4) + bytes(V4 / UDP() / text))
        for text in (b"/etc/passwd", b"calm")
    ]
    _, counts, passed = send("intrusion-detection", records := records_of(labelled))
    assert (counts["matched"], passed) == (1, records[1:])


def test_the_example_reads_other_flows_states_until_they_expire(tmp_path):
    sent, wanted = [], []
    for n in range(200):
        ends = (f"10.0.0.{n}", f"192.0.2.{n}")
        out, back = (ETHER / IP(src=a, dst=b) for a, b in (ends, ends[::-1]))
        sent += [out, back] if n % 2 else [back, out]
        wanted += [True, True] if n % 2 else [False, True]
    records = at_times([*((n / 1000, frame) for n, frame in enumerate(sent)), (62, back)])
    (tmp_path / "in").write_bytes(pcap(records))
    files = ("--pcap-in", tmp_path / "in", "--pcap-out", tmp_path / "out")
    done = nictune(
        "run",
        ROOT / "examples/pool/answers_only.c",
        "--testbed",
        "sim:bluefield2",
        *files,
        "--json",
    )
    assert json.loads(done.stdout)["metrics"]["client"]["unasked"] == 101
    assert read_records(tmp_path / "out") == list(compress(records, wanted))


def test_an_own_pipeline_traverses_its_flows_states_and_calls_aes(tmp_path):
    rng = random.Random(1)
    sent = [(rng.randrange(3), rng.randrange(1, 9)) for _ in range(60)]
    frames = [ETHER / V4 / UDP(sport=port) / bytes([mark, *bytes(39)]) for port, mark in sent]
    (tmp_path / "in").write_bytes(pcap(records_of(map(bytes, frames))))
    files = ("--pcap-in", tmp_path / "in", "--pcap-out", tmp_path / "out")
    done = nictune("run", ROOT / "tests/pool/sealed.c", "--testbed", "sim:bluefield3", *files)
    assert done.returncode == 0, done.stderr
    records = read_records(tmp_path / "out")
    for count, ((port, mark), record) in enumerate(zip(sent, records, strict=True), 1):
        marks = {other for its_port, other in sent[:count] if its_port == port}
        plain = AESGCM(bytes(range(16))).decrypt(record.data[42:54], record.data[54:], None)
        assert (record.data[42], plain[0]) == (mark, sum(marks))


@pytest.mark.parametrize(
    ("name", "options", "words"),
    [
        ("load-balancer", {"listen": "127.0.0.1:0"}, "--listen with --backend"),
        ("load-balancer", {"backend": ["127.0.0.1:1"]}, "--backend needs --listen"),
        ("load-balancer", {"listen": "127.0.0.1:0", "backend": ["http://a/"]}, "HOST:PORT"),
        ("flow-monitor", {"listen": "127.0.0.1:0"}, "--listen does not apply to flow-monitor"),
        ("flow-monitor", {"limit": 5}, "--limit does not apply"),
        (str(ROOT / "examples/counter.c"), {}, "no pipeline"),
        ("kv", {}, "a pool has no app 'kv'"),
    ],
)
def test_options_that_do_not_suit_are_refused(name, options, words):
    with pytest.raises(InputError, match=words):
        pooled_app(name, Options(**options))
