"""The firewall against a linear matcher, and its file of rules."""

import json
import random
import re
from collections import Counter
from dataclasses import dataclass
from ipaddress import ip_address, ip_network

import pytest
from builds import offer_the_tests_build
from captures import LIQUIDIO, pcap, read_records, records_of, run, verdicts
from command import assert_refused, nictune
from corpus import CORPUS, needs_corpus
from nodes import TESTBED
from scapy.layers import inet6
from scapy.layers.inet import IP, TCP, UDP, IPOption_NOP
from scapy.layers.inet6 import IPv6, IPv6ExtHdrDestOpt, IPv6ExtHdrFragment, IPv6ExtHdrRouting
from scapy.layers.l2 import ARP, Dot1AD, Dot1Q, Ether

from nictune.harness.apps.firewall import Firewall
from nictune.harness.apps.options import Options
from nictune.harness.apps.rules import read_rules
from nictune.harness.errors import InputError
from nictune.harness.paths import ROOT

ETHER = Ether(src="02:00:00:00:00:01", dst="02:00:00:00:00:02")
ALL_PORTS = range(65536)
WITH_PORTS = (6, 17, 132)


@dataclass(frozen=True)
class Flow:
    protocol: int
    addresses: tuple
    ports: tuple | None


@dataclass(frozen=True)
class Rule:
    action: str
    protocol: int | None
    networks: tuple  # None for any
    ports: tuple

    def __str__(self):
        words = ("any" if one is None else one for one in (self.protocol, *self.networks))
        return " ".join(map(str, (self.action, *words, *(f"{r[0]}-{r[-1]}" for r in self.ports))))

    def matches(self, flow):
        if self.protocol not in (None, flow.protocol):
            return False
        if flow.ports is None:
            fits = self.ports == (ALL_PORTS, ALL_PORTS)
        else:
            fits = flow.ports[1] in self.ports[1] and flow.ports[0] in self.ports[0]
        pairs = zip(flow.addresses, self.networks, strict=True)
        return fits and all(network is None or address in network for address, network in pairs)


def judge(rules, flow):
    if flow is None:
        return "not_ip"
    first = next((rule.action for rule in rules if rule.matches(flow)), None)
    return {"allow": "allowed", "deny": "denied", None: "unmatched"}[first]


def rule_around(rng, flow, looseness):
    """Matches the flow, but for a port that is now and then just outside its range."""

    def network(address):
        bits = address.max_prefixlen
        length = rng.randint(0 if rng.random() < looseness else bits - 12, bits)
        return None if rng.random() < looseness else ip_network((address, length), strict=False)

    def ports(port):
        first, last = port - rng.choice((-1, 0, 0, 1, 500)), port + rng.choice((1, 1, 2, 500))
        return ALL_PORTS if rng.random() < 0.4 else range(max(first, 0), min(last + 1, 65536))

    ranges = tuple(ports(port) or ALL_PORTS for port in flow.ports or ()) or (ALL_PORTS,) * 2
    protocol = None if rng.random() < 0.2 else flow.protocol
    return Rule(
        rng.choice(("allow", "deny")), protocol, tuple(map(network, flow.addresses)), ranges
    )


def random_flow(rng):
    base = ip_address(rng.choice(("10.0.0.0", "255.255.0.0", "fd00::", "fd00::1:0:0:ffff:8000")))
    protocol = rng.choice((6, 6, 17, 17, 132, 1, 47, 255))
    ports = tuple(rng.choice((0, 80, 65535, rng.randrange(2000))) for _ in range(2))
    has_ports = protocol in WITH_PORTS and rng.random() < 0.9
    addresses = tuple(base + rng.randrange(2**16) for _ in range(2))
    return Flow(protocol, addresses, ports if has_ports else None)


def frame_of(rng, flow):
    """With tags and options that must not matter. Without its ports, it is a later fragment."""
    offset = rng.randint(1, 8191) * (flow.protocol in WITH_PORTS and not flow.ports)
    ends = dict(zip(("src", "dst"), map(str, flow.addresses), strict=True))
    if flow.addresses[0].version == 4:
        options = [IPOption_NOP()] * rng.choice((0, 4))
        ip = IP(**ends, proto=flow.protocol, frag=offset, flags=rng.randrange(3), options=options)
    else:
        ip = IPv6(**ends)
        for extension in rng.sample((IPv6ExtHdrDestOpt, IPv6ExtHdrRouting), rng.randrange(3)):
            ip /= extension()
        if offset or rng.random() < 0.2:
            ip /= IPv6ExtHdrFragment(offset=offset, m=1)
        ip.lastlayer().nh = flow.protocol
    link = rng.choice((ETHER, ETHER, ETHER / Dot1Q(), ETHER / Dot1AD() / Dot1Q()))
    ports = b"".join(port.to_bytes(2) for port in flow.ports or (80, 80))
    return bytes(link / ip / (ports + rng.randbytes(16)))


def filtered(folder, rules, records, **options):
    (folder / "rules").write_text("\n".join(map(str, rules)))
    (folder / "in").write_bytes(pcap(records))
    (folder / "out").unlink(missing_ok=True)
    paths = {"pcap_in": folder / "in", "pcap_out": folder / "out", "rules": folder / "rules"}
    counts = verdicts(run(Firewall(Options(**paths)), **options))
    return counts, read_records(folder / "out")


def assert_agrees(folder, rules, flows, records):
    expected = [judge(rules, flow) for flow in flows]
    allowed = [one for one, verdict in zip(records, expected, strict=True) if verdict == "allowed"]
    assert filtered(folder, rules, records) == (Counter(expected), allowed)
    return Counter(expected)


@pytest.mark.parametrize(("count", "looseness"), [(40, 0.2), (300, 0.1), (8192, 0)])
def test_random_rules_agree_with_a_linear_matcher(tmp_path, count, looseness):
    rng = random.Random(count)
    flows = [random_flow(rng) for _ in range(max(count, 400))]
    rules = [rule_around(rng, rng.choice(flows), looseness) for _ in range(count)]
    records = records_of(frame_of(rng, flow) for flow in flows[:400])
    seen = assert_agrees(tmp_path, rules, flows[:400], records)
    assert min(seen[verdict] for verdict in ("allowed", "denied", "unmatched")) >= 10


def test_so_do_8k_that_overlap_too_much_for_one_set_of_tries(tmp_path):
    rng = random.Random(1)

    def rule():
        networks = (ip_network((rng.getrandbits(32), rng.randint(2, 24)), False) for _ in "sd")
        ports = (range(*sorted(rng.sample(ALL_PORTS, 2))) for _ in "sd")
        return Rule(rng.choice(("allow", "deny")), rng.choice((6, 17)), (*networks,), (*ports,))

    def flow():
        addresses = (ip_address(rng.getrandbits(32)) for _ in "sd")
        return Flow(rng.choice((6, 17)), (*addresses,), (*rng.sample(ALL_PORTS, 2),))

    rules, flows = [rule() for _ in range(8192)], [flow() for _ in range(200)]
    seen = assert_agrees(tmp_path, rules, flows, records_of(frame_of(rng, one) for one in flows))
    assert min(seen[verdict] for verdict in ("allowed", "denied", "unmatched")) >= 10


def flow_by_scapy(frame):
    layer = Ether(frame).payload
    while isinstance(layer, Dot1Q):
        layer = layer.payload
    if not isinstance(layer, IP | IPv6):
        return None
    addresses = (ip_address(layer.src), ip_address(layer.dst))
    while isinstance(layer.payload, inet6._IPv6ExtHdr):
        layer = layer.payload
    inner = layer.payload
    ports = (inner.sport, inner.dport) if isinstance(inner, TCP | UDP) else None
    return Flow(layer.proto if isinstance(layer, IP) else layer.nh, addresses, ports)


@needs_corpus
def test_public_captures_agree_with_a_linear_matcher(tmp_path):
    paths = sorted(CORPUS.glob("pcap/*/*.pcap"))
    records = [record for path in paths for record in read_records(path)]
    flows = [flow_by_scapy(record.data) for record in records]
    seen = Counter()
    for seed in range(4):
        rng = random.Random(seed)
        rules = [rule_around(rng, flow, 0.1) for flow in rng.sample([*filter(None, flows)], 20)]
        seen += assert_agrees(tmp_path, rules, flows, records)
    assert seen.keys() == {"allowed", "denied", "unmatched", "not_ip"}

    (tmp_path / "rules").write_text("allow non-ip\nallow any any any")
    for number, path in enumerate(paths):
        output = tmp_path / f"{number}.pcap"
        run(Firewall(Options(pcap_in=path, pcap_out=output, rules=tmp_path / "rules")))
        assert read_records(output) == read_records(path)


def test_frames_that_cannot_be_judged_are_dropped(tmp_path):
    ipv4, ipv6 = {"src": "10.0.0.1", "dst": "10.0.0.2"}, {"src": "fd00::1", "dst": "fd00::2"}
    tags, extensions = ETHER, IPv6(**ipv6)
    for _ in range(4):
        tags, extensions = tags / Dot1Q(), extensions / IPv6ExtHdrDestOpt() / IPv6ExtHdrDestOpt()
    sound = [tags / IP(**ipv4) / UDP(), ETHER / extensions / UDP()]
    malformed = [
        b"\x02" * 13,
        tags / Dot1Q() / IP(**ipv4) / UDP(),
        ETHER / extensions / IPv6ExtHdrDestOpt() / UDP(),
        *(ETHER / IP(**ipv4, **bad) / UDP() for bad in ({"ihl": 4}, {"ihl": 15}, {"version": 6})),
        *(ETHER / IP(**ipv4, len=length) / UDP() for length in (0, 27, 29)),
        ETHER / IP(**ipv4, flags="MF", proto=6) / bytes(8),
        ETHER / IPv6(**ipv6) / IPv6ExtHdrFragment(m=1, nh=6),
        ETHER / IPv6(**ipv6) / IPv6ExtHdrDestOpt(len=200) / UDP(),
        ETHER / IPv6(**ipv6, plen=9) / UDP(),
    ]
    records = records_of([*sound, *malformed, ETHER / ARP(hwsrc=ETHER.src, psrc="10.0.0.1")])
    counts = {"allowed": 2, "malformed": len(malformed), "not_ip": 1}
    found = filtered(tmp_path, ["allow any any any"], records, build="sanitized")
    assert found == (counts, records[:2])
    counts = {"allowed": 1, "malformed": len(malformed), "unmatched": 2}
    assert filtered(tmp_path, ["allow non-ip"], records) == (counts, records[-1:])


def test_the_generated_rules_fill_a_simulated_cards_link():
    app = Firewall(Options(size=1024, seconds=0.003))
    metrics = run(app)
    assert (metrics["soc"]["rules"], metrics["soc"]["actors"]) == (8192, LIQUIDIO.cores("soc"))
    assert 9 < metrics["client"]["gbps"] < 10
    assert 0.2 < metrics["client"]["denied"] / metrics["client"]["frames"] < 0.3


@pytest.mark.parametrize("size", [64, 1514])
def test_the_load_checks_a_users_rules_on_the_host(tmp_path, size):
    rng = random.Random(size)
    rules = (rule_around(rng, random_flow(rng), 0.05) for _ in range(50))
    (tmp_path / "rules").write_text("\n".join(map(str, rules)))
    options = {"host_only": True, "rate": 200_000, "seconds": 0.005, "threads": 2}
    metrics = run(Firewall(Options(size=size, rules=tmp_path / "rules", **options)))
    assert metrics["host"]["rules"] == 50
    assert metrics["client"]["mops"] == pytest.approx(0.2, rel=0.15)
    assert min(metrics["client"][name] for name in ("allowed", "denied", "unmatched")) > 0


def test_the_load_runs_on_real_processes(tmp_path):
    (tmp_path / "rules").write_text("deny tcp any any any 23\nallow udp fd00::/8 any")
    app = Firewall(Options(size=1514, seconds=0.02, threads=2, rules=tmp_path / "rules"))
    counts = run(app, TESTBED)["client"]
    assert min(counts["allowed"], counts["denied"], counts["gbps"]) > 0 == counts["lost"]


def test_the_command_filters_a_capture_by_the_manuals_rules(cache, tmp_path):
    offer_the_tests_build(cache)
    manual = (ROOT / "docs" / "firewall.md").read_text()
    (tmp_path / "rules").write_text(re.search(r"```text\n(.*?)```", manual, re.DOTALL)[1])
    ip = ETHER / IP(src="192.0.2.9", dst="10.1.0.7")
    records = records_of(ip / TCP(dport=port) for port in (443, 23, 25))
    (tmp_path / "in").write_bytes(pcap(records))
    command = ["run", "firewall", "--testbed", "sim:bluefield2", "--rules", "rules", "--json"]
    command += ["--pcap-in", "in", "--pcap-out", "out"]
    result = nictune(*command, cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    counts = verdicts(json.loads(result.stdout)["metrics"])
    assert counts == {"allowed": 1, "denied": 1, "unmatched": 1}
    assert read_records(tmp_path / "out") == records[:1]
    assert_refused(nictune(*command, cwd=tmp_path), "out already exists")


def test_ways_to_write_the_same_rules(tmp_path):
    (tmp_path / "clean").write_text("allow tcp 10.0.0.0/8 10.0.0.1/32 0-65535 80-81\n")
    typed = "\ufeff# web\r\n\r\n  ALLOW\t6 10.0.0.0/8\xa010.0.0.1  *  80:81 # too \r"
    (tmp_path / "typed").write_bytes(typed.encode())
    assert read_rules(tmp_path / "typed") == read_rules(tmp_path / "clean")


REFUSALS = {
    "permit tcp any any": "starts with allow or deny, not 'permit'",
    "allow tcp any any 80": "either no ports or both ends' ports",
    "allow 256 any any": "'256' is no protocol",
    "allow tcp 10.0.0.1/8 any": "did you mean 10.0.0.0/8?",
    "allow tcp 10.0.0.0/33 any": "'10.0.0.0/33' is no address",
    "allow tcp 10.0.0.0/0.0.0.255 any": "is no address",
    "allow tcp 010.0.0.1 any": "is no address",
    "allow tcp 10.0.0.1 ::1": "one address is IPv4",
    "allow tcp any any any 65536": "'65536' is no port",
    "allow tcp any any any 81-80": "rising range",
    "allow tcp any any any 80,443": "'80,443' is no port",
    "allow icmp any any any 8": "only tcp, udp, sctp have ports",
}


@pytest.mark.parametrize("line", REFUSALS)
def test_a_bad_rule_is_refused_with_its_line(tmp_path, line):
    (tmp_path / "rules").write_text(f"# mine\n\n{line}\n")
    with pytest.raises(InputError, match=f"rules, line 3: .*{re.escape(REFUSALS[line])}"):
        read_rules(tmp_path / "rules")


@pytest.mark.parametrize(("count", "message"), [(0, "has no rules"), (10**5, "line 16385: there")])
def test_too_few_or_too_many_rules_are_refused(tmp_path, count, message):
    (tmp_path / "rules").write_text("deny any any any\n" * count)
    with pytest.raises(InputError, match=message):
        read_rules(tmp_path / "rules")
