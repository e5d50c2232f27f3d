"""Captures as users have them, through a firewall that allows everything but port 9."""

import random
import struct
from dataclasses import replace

import pytest
from captures import NANOSECONDS, pcap, read_records, records_of, run, verdicts
from nodes import TESTBED
from scapy.layers.inet import IP, UDP
from scapy.layers.inet6 import IPv6
from scapy.layers.l2 import Ether

from nictune.harness.apps.firewall import Firewall
from nictune.harness.apps.options import Options
from nictune.harness.errors import InputError
from nictune.harness.testbeds.choice import choose_each

ETHER = Ether(src="02:00:00:00:00:01", dst="02:00:00:00:00:02")
IPV4, IPV6 = IP(src="10.0.0.1", dst="10.0.0.2"), IPv6(src="fd00::1", dst="fd00::2")
PACKETS = [ip / UDP(dport=port) / b"text" for port in (8, 9) for ip in (IPV4, IPV6)]
RECORDS = records_of(ETHER / packet for packet in PACKETS)


@pytest.fixture
def firewall(tmp_path):
    def make(content):
        (tmp_path / "in").write_bytes(content)
        (tmp_path / "rules").write_text("deny udp any any any 9\nallow any any any")
        paths = {"pcap_in": "in", "pcap_out": "out", "rules": "rules"}
        return Firewall(Options(**{key: tmp_path / name for key, name in paths.items()}))

    return make


def output_of(app, **options):
    run(app, **options)
    return app.options.pcap_out.read_bytes()


@pytest.mark.parametrize("order", "<>")
def test_stamps_keep_their_precision_in_either_byte_order(firewall, order):
    app = firewall(pcap(RECORDS, order=order))
    assert output_of(app) == pcap(RECORDS[:2])
    app.options.pcap_out.unlink()
    fine = [replace(one, fraction=999_999_001) for one in RECORDS]
    app = firewall(pcap(fine, magic=NANOSECONDS, order=order))
    assert output_of(app) == pcap(fine[:2], magic=NANOSECONDS)


def pcapng(records, links=(1,)):
    def block(kind, body):
        body += bytes(-len(body) % 4)
        return struct.pack("<II", kind, len(body) + 12) + body + struct.pack("<I", len(body) + 12)

    content = block(0x0A0D0D0A, struct.pack("<IHHq", 0x1A2B3C4D, 1, 0, -1))
    content += b"".join(block(1, struct.pack("<H2xI", link, 0)) for link in links)
    for one in records:
        stamp = divmod(one.seconds * 10**6 + one.fraction, 2**32)
        content += block(6, struct.pack("<5I", 0, *stamp, len(one.data), one.wire_bytes) + one.data)
    return content


def test_pcapng_becomes_pcap_with_nanoseconds(firewall):
    fine = [replace(one, fraction=1000 * one.fraction) for one in RECORDS[:2]]
    assert output_of(firewall(pcapng(RECORDS))) == pcap(fine, magic=NANOSECONDS)


LINK_HEADERS = {
    0: lambda is_ipv4: struct.pack("<I", 2 if is_ipv4 else 30),
    101: lambda _: b"",
    113: lambda is_ipv4: struct.pack("!HHH8sH", 4, 1, 6, b"source", 0x800 if is_ipv4 else 0x86DD),
    276: lambda is_ipv4: struct.pack("!H2xIHBB8s", 0x800 if is_ipv4 else 0x86DD, 3, 1, 4, 6, b"s"),
}


@pytest.mark.parametrize("link", LINK_HEADERS)
def test_other_link_types_keep_their_headers(firewall, link):
    frames = [LINK_HEADERS[link](IP in packet) + bytes(packet) for packet in PACKETS]
    records = records_of([*frames, b"", frames[0][:3]])
    assert output_of(firewall(pcap(records, link))) == pcap(records[:2], link)


@pytest.mark.parametrize("options", [{"build": "sanitized"}, {"testbed": TESTBED}])
def test_frames_of_any_length_come_back_whole_and_in_order(firewall, options):
    rng, heads = random.Random(1), [one.data for one in RECORDS]
    sizes = [1459, 1460, 1461, 1514, 2920, 2921, 9018, 65549, 262130] * 3
    sizes += [rng.randrange(70, 1515) for _ in range(1000)]
    rng.shuffle(sizes)
    frames = [(rng.choice(heads) + rng.randbytes(size))[:size] for size in sizes]
    records = records_of([*frames, heads[-1]])  # the last is denied
    allowed = [one for one in records if one.data.startswith(tuple(heads[:2]))]
    assert output_of(firewall(pcap(records)), **options) == pcap(allowed)


def test_a_snap_length_matters_only_if_it_hides_the_ports(firewall, capsys):
    records = records_of((one.data for one in RECORDS), snap_bytes=40)
    app = firewall(pcap(records))
    assert verdicts(run(app)) == {"allowed": 1, "denied": 1, "cut_short": 2}
    assert read_records(app.options.pcap_out) == records[:1]
    assert "dropped 2 frames that the capture's snap length" in capsys.readouterr().err


def test_an_empty_capture_gives_an_empty_one(firewall):
    assert output_of(firewall(pcap([]))) == pcap([])


BAD_CAPTURES = {
    "no pcap or pcapng file: truncated": b"",
    "no pcap or pcapng file: unknown file format": b"\x1f\x8b" + bytes(100),
    r"link type is 105 \(802.11\)": pcap(RECORDS, 105),
    "frame 4: truncated": pcap(RECORDS)[:-1],
    "frame 1: invalid packet capture length": pcap([]) + b"\x7f" * 100,
    "type 113 different from the type of the first": pcapng(RECORDS, links=(1, 113)),
}


@pytest.mark.parametrize("message", BAD_CAPTURES)
def test_a_bad_capture_is_named_and_leaves_no_output(firewall, tmp_path, message):
    with pytest.raises(InputError, match=f"/in: .*{message}"):
        run(firewall(BAD_CAPTURES[message]))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in", "rules"]


def test_an_output_never_replaces_a_file(firewall):
    app = firewall(pcap(RECORDS))
    app.options.pcap_out.write_text("mine")
    with pytest.raises(InputError, match="already exists"):
        app.check(*choose_each("local", None))
    with pytest.raises(AssertionError, match="already exists"):
        run(app)
    assert app.options.pcap_out.read_text() == "mine"


def test_options_that_do_not_go_together_are_refused(tmp_path):
    with pytest.raises(InputError, match="--pcap-out needs --pcap-in"):
        Firewall(Options(pcap_out=tmp_path))
    with pytest.raises(InputError, match="--rate does not apply to firewall --pcap-in"):
        Firewall(Options(pcap_in=tmp_path, rate=1))
    with pytest.raises(InputError, match="is not a file"):
        Firewall(Options(pcap_in=tmp_path)).check(*choose_each("local", None))
