"""The gateway against Scapy's ESP, and its tunnel's file."""

import json
import random
import re
from dataclasses import replace

import pytest
import yaml
from builds import offer_the_tests_build
from captures import LIQUIDIO, pcap, read_records, records_of, run, verdicts
from command import nictune
from nodes import TESTBED
from scapy.layers.inet import IP, UDP
from scapy.layers.inet6 import IPv6
from scapy.layers.ipsec import ESP, SecurityAssociation
from scapy.layers.l2 import ARP, Dot1Q, Ether
from simulations import card_testbed

from nictune.harness.apps.ipsec import Ipsec
from nictune.harness.apps.options import Cipher, Options
from nictune.harness.apps.tunnel import read_tunnel
from nictune.harness.errors import InputError
from nictune.harness.paths import ROOT

ETHER = Ether(src="02:00:00:00:00:01", dst="02:00:00:00:00:02")
INNER = (IP(src="10.0.0.1", dst="10.1.0.1"), IPv6(src="fd00::1", dst="fd01::1"))
ENDS = {"source": "192.0.2.1", "destination": "192.0.2.2", "spi": 0x1234}
GCM = ENDS | {"cipher": "aes-gcm", "key": bytes(range(20)).hex()}
CTR = GCM | {"cipher": "aes-ctr-sha1", "key": bytes(range(36)).hex(), "auth_key": "a5" * 20}
GCM_256_IPV6 = GCM | {"source": "2001:db8::1", "destination": "2001:db8::2", "key": CTR["key"]}
TUNNELS = {"gcm": GCM, "ctr": CTR, "gcm-256-ipv6": GCM_256_IPV6}
# Short packets take the core, and overtake long ones on the device.
MIXED = {"settings": {"accel.aes_gcm.min_bytes": 500, "accel.aes_gcm.batch": 4}}
ON_DEVICE = {"settings": {"accel.aes_gcm.min_bytes": 0}}


def association(tunnel):
    def key(name):
        return bytes.fromhex(tunnel[name].removeprefix("0x"))

    outer = IPv6 if ":" in tunnel["source"] else IP
    algorithms = {"crypt_algo": "AES-GCM"}
    if "auth_key" in tunnel:
        algorithms = {"crypt_algo": "AES-CTR", "auth_algo": "HMAC-SHA1-96"}
        algorithms["auth_key"] = key("auth_key")
    header = outer(src=tunnel["source"], dst=tunnel["destination"])
    return SecurityAssociation(
        ESP, tunnel["spi"], crypt_key=key("key"), tunnel_header=header, **algorithms
    )


def packet_of(size, version=4):
    ip = INNER[version == 6] / UDP(sport=4000, dport=4001)
    return type(ip)(bytes(ip / random.Random(size).randbytes(size - len(ip))))


def plain_frames():
    sizes = [48, 49, 50, 51, 1500, 60, 1392, 1393, 1446, 1447, 100, 8900, 600, 70]
    links = (ETHER, ETHER, ETHER / Dot1Q(vlan=7))
    return [links[n % 3] / packet_of(size, 6 if n % 4 == 1 else 4) for n, size in enumerate(sizes)]


def ip_of(frame):
    layer = Ether(bytes(frame)).payload
    return layer.payload if isinstance(layer, Dot1Q) else layer


def sealed(tunnel, sequence, size=100):
    return bytes(ETHER / association(tunnel).encrypt(packet_of(size), seq_num=sequence))


@pytest.fixture
def gateway(tmp_path):
    def send(tunnel, records, decrypt=False, **options):
        (tmp_path / "tunnel").write_text(yaml.safe_dump(tunnel))
        (tmp_path / "in").write_bytes(pcap(records))
        (tmp_path / "out").unlink(missing_ok=True)
        paths = {"pcap_in": "in", "pcap_out": "out", "tunnel": "tunnel"}
        given = {option: tmp_path / name for option, name in paths.items()}
        metrics = run(Ipsec(Options(**given, decrypt=decrypt)), **options)
        return metrics, read_records(tmp_path / "out")

    return send


def assert_both_sites_worked(metrics, tunnel):
    name = tunnel["cipher"].replace("-", "_")
    assert min(metrics["soc"][f"{name}_{site}_ops"] for site in ("device", "core")) >= 5


# On real processes, the device is DPDK's cryptodev.
PLACES = [pytest.param(GCM_256_IPV6, {"build": "sanitized"}, id="gcm-256-ipv6-simulated")]
PLACES += [pytest.param(TUNNELS[name], {"testbed": TESTBED}, id=name) for name in ("gcm", "ctr")]


@pytest.mark.parametrize(("tunnel", "place"), PLACES)
def test_scapy_decrypts_what_the_device_and_the_core_send(gateway, tunnel, place):
    records = records_of(plain_frames())
    metrics, sent = gateway(tunnel, records, **place, **MIXED)
    assert verdicts(metrics) == {"encrypted": len(records)}
    assert_both_sites_worked(metrics, tunnel)
    for sequence, (plain, one) in enumerate(zip(records, sent, strict=True), 1):
        outer, tagged = ip_of(one.data), Dot1Q in Ether(plain.data)
        assert (outer.src, outer.dst) == (tunnel["source"], tunnel["destination"])
        assert (outer[ESP].seq, one.seconds, one.fraction) == (
            sequence,
            plain.seconds,
            plain.fraction,
        )
        assert one.data[: 12 + 4 * tagged] == plain.data[: 12 + 4 * tagged]
        if isinstance(outer, IP):
            again = outer.copy()
            del again.chksum, again.len
            assert bytes(again) == bytes(outer)
        inner = association(tunnel).decrypt(outer)
        assert (type(inner), bytes(inner)) == (type(ip_of(plain.data)), bytes(ip_of(plain.data)))


@pytest.mark.parametrize(("tunnel", "place"), PLACES)
def test_it_decrypts_what_scapy_sends_unless_a_bit_has_changed(gateway, tunnel, place):
    plain, frames, peer = plain_frames(), [], association(tunnel)
    for frame in plain:
        link = ETHER / Dot1Q(vlan=7) if Dot1Q in frame else ETHER
        frames.append(bytes(link / peer.encrypt(ip_of(frame))))
    esp = len(ETHER / peer.tunnel_header)
    # The sequence number's first byte would move the window far, were it believed.
    for size in (100, 1000):
        good = sealed(tunnel, 50, size)
        for place_in_frame in (esp + 4, esp + 8, esp + 16, len(good) - 17, len(good) - 1):
            frames.insert(1, bytearray(good))
            frames[1][place_in_frame] ^= 1
    metrics, opened = gateway(tunnel, records_of(frames), decrypt=True, **place, **MIXED)
    assert verdicts(metrics) == {"decrypted": len(plain), "altered": 10}
    assert_both_sites_worked(metrics, tunnel)
    assert [one.data for one in opened] == [bytes(frame) for frame in plain]


@pytest.mark.parametrize(("tunnel", "settings"), [(GCM, ON_DEVICE), (CTR, {})])
def test_the_replay_window_agrees_with_a_set(gateway, tunnel, settings):
    rng, sequences = random.Random(1), [1, 1, 100, 37, 36, 37]
    for _ in range(150):
        step = rng.choice((0, 1, 1, 2, 70, -1, -2, -63, -64, -65, -rng.randrange(200)))
        sequences.append(max(1, max(sequences) + step))
    sequences += [2**32 - 1, 2**32 - 1, 5]
    seen, expected, passed = {0}, {"decrypted": 0, "replayed": 0, "too_old": 0}, []
    records = records_of(sealed(tunnel, sequence) for sequence in sequences)
    for sequence, record in zip(sequences, records, strict=True):
        verdict = "replayed" if sequence in seen else "decrypted"
        verdict = "too_old" if sequence <= max(seen) - 64 else verdict
        expected[verdict] += 1
        if verdict == "decrypted":
            seen.add(sequence)
            passed.append(record.seconds)
    metrics, opened = gateway(tunnel, records, decrypt=True, **settings)
    assert [one.seconds for one in opened] == passed
    assert verdicts(metrics) == expected


def test_what_is_not_a_whole_packet_of_the_tunnel_is_counted(gateway):
    good, peer = sealed(GCM, 1), association(GCM)
    fragment = IP(good[14:])
    fragment.flags = "MF"
    outer = ETHER / IP(src=GCM["source"], dst=GCM["destination"], proto=50)
    frames = {
        "foreign": [
            sealed(GCM | {"spi": 999}, 1),
            sealed(GCM | {"source": "192.0.2.9"}, 1),
            ETHER / IP(src=GCM["source"], dst=GCM["destination"]) / UDP(),
            ETHER / ARP(hwsrc=ETHER.src, psrc="10.0.0.1"),
        ],
        "fragments": [ETHER / fragment],
        "malformed": [
            *(outer / good[34 : 34 + size] for size in (0, 4, 32, 37)),
            ETHER / peer.encrypt(IP(src="10.0.0.1", dst="10.1.0.1", len=99), seq_num=2),
        ],
        "too_old": [good[:38] + bytes(4) + good[42:]],
        "too_long": [sealed(GCM, 3, 9000)],
        "altered": [sealed(GCM | {"key": "11" * 20}, 4)],
        "decrypted": [good + bytes(7)],
    }
    records = records_of(frame for own in frames.values() for frame in own)
    records.append(replace(records[-1], data=good[:-1]))
    metrics, opened = gateway(GCM, records, decrypt=True, build="sanitized")
    assert verdicts(metrics) == {name: len(own) for name, own in frames.items()} | {"cut_short": 1}
    assert [one.data for one in opened] == [bytes(ETHER / packet_of(100))]


def test_it_drops_what_is_too_long_and_stops_at_the_last_sequence_number(gateway, capsys):
    frames = [ETHER / packet_of(size) for size in (1447, 20000, 1446, 100, 100, 100)]
    records = records_of([ETHER / ARP(hwsrc=ETHER.src, psrc="10.0.0.1"), *frames])
    records.insert(0, replace(records[-1], data=records[-1].data[:-1]))
    metrics, sent = gateway(GCM | {"mtu": 1500, "first_sequence": 2**32 - 3}, records)
    dropped = {"cut_short": 1, "not_ip": 1, "too_long": 2, "exhausted": 2}
    assert verdicts(metrics) == {"encrypted": 2, **dropped}
    assert [ip_of(one.data)[ESP].seq for one in sent] == [2**32 - 3, 2**32 - 2]
    assert len(sent[0].data) == 1514
    assert len(capsys.readouterr().err.splitlines()) == len(dropped)


def test_two_runs_with_one_key_share_no_iv_even_in_a_simulation(gateway):
    records = records_of([ETHER / packet_of(100)] * 100)
    ivs = {one.data[42:50] for _ in range(2) for one in gateway(GCM, records)[1]}
    assert len(ivs) == 200


@pytest.mark.parametrize("decrypt", [False, True])
@pytest.mark.parametrize("cipher", Cipher)
def test_the_engines_speed_up_the_load_on_every_core_of_a_card(cipher, decrypt):
    app = Ipsec(Options(size=1024, cipher=cipher, decrypt=decrypt, seconds=0.003))
    on_device, on_core = run(app, **ON_DEVICE), run(app)
    assert on_device["soc"]["actors"] == LIQUIDIO.cores("soc")
    assert 2 * on_core["client"]["gbps"] < on_device["client"]["gbps"] < 10


def test_an_engine_for_another_cipher_leaves_the_work_to_the_core():
    card = card_testbed("bluefield3")
    for cipher, site in ((Cipher.AES_GCM, "device"), (Cipher.AES_CTR_SHA1, "core")):
        metrics = run(Ipsec(Options(cipher=cipher, seconds=0.001, threads=1)), card, **ON_DEVICE)
        operations = metrics["soc"][f"{cipher.replace('-', '_')}_{site}_ops"]
        assert operations == metrics["client"]["frames"] > 0


def test_the_load_runs_on_the_host_of_real_processes():
    metrics = run(Ipsec(Options(size=1514, seconds=0.02, threads=2, host_only=True)), TESTBED)
    assert metrics["host"]["aes_gcm_core_ops"] == metrics["client"]["encrypted"] > 0


def test_the_command_keeps_the_keys_that_it_makes(cache, tmp_path):
    offer_the_tests_build(cache)
    records = records_of(plain_frames())
    (tmp_path / "plain").write_bytes(pcap(records))
    keys = tmp_path / "esp.tunnel.yaml"
    there = ["--pcap-in", "plain", "--pcap-out", "esp", "--cipher", "aes-ctr-sha1"]
    back = ["--pcap-in", "esp", "--pcap-out", "again", "--decrypt", "--tunnel", keys]
    results = [
        nictune("run", "ipsec", "--testbed", "sim:bluefield2", *words, cwd=tmp_path)
        for words in (there, back)
    ]
    assert [result.returncode for result in results] == [0, 0], results
    assert keys.name in results[0].stderr
    assert keys.stat().st_mode & 0o777 == 0o600
    assert read_records(tmp_path / "again") == records
    tunnel = yaml.safe_load(keys.read_text())
    first = association(tunnel).decrypt(ip_of(read_records(tmp_path / "esp")[0].data))
    assert bytes(first) == records[0].data[14:]
    task = Ipsec(Options(tunnel=keys)).task(LIQUIDIO)
    assert tunnel["key"][2:18] not in str(results) + json.dumps(task)


def tunnel_from(folder, text, cipher=None):
    (folder / "tunnel").write_bytes(text.encode())
    return read_tunnel(folder / "tunnel", cipher)


HEAD = "source: 192.0.2.1\ndestination: 192.0.2.2\nspi: 0x1234\n"
DIGITS = "00" + "12" * 19


@pytest.mark.parametrize("key", [DIGITS, f"0x{DIGITS}", f"'0X{DIGITS}'", "00" + ":12" * 19])
def test_ways_to_write_a_key(tmp_path, key):
    text = f"\ufeff{HEAD}cipher: AES-GCM \nkey: {key}".replace("\n", "\r\n")
    assert tunnel_from(tmp_path, text).key == bytes.fromhex(DIGITS)


def test_the_manuals_tunnel_loads_once_it_has_a_key(tmp_path):
    manual = (ROOT / "docs" / "ipsec.md").read_text()
    example = re.search(r"```yaml\n(.*?)```", manual, re.DOTALL)[1]
    assert tunnel_from(tmp_path, example.replace("YOUR_KEY", DIGITS)).mtu == 1500


REFUSALS = [
    (f"{HEAD}key: '{DIGITS[:32]}'", "key has 32 hex digits, and needs 40 or 72"),
    (f"{HEAD}key: '{DIGITS}x'", "key: it must be pairs of hex digits"),
    (f"{HEAD}key: {DIGITS}\ncipher: aes-ctr-sha1", "needs an auth_key of 40"),
    (f"{HEAD}key: {DIGITS}\nauth_key: {DIGITS}", "auth_key is only for"),
    (f"{HEAD}key: {DIGITS}\nmtu: 9001", "mtu: "),
    (f"{HEAD}key: {DIGITS}".replace("0x1234", "255"), "spi: "),
    (f"{HEAD}key: {DIGITS}".replace("192.0.2.1", "fd00::1"), "the other IPv6"),
    (f"{HEAD}key: {DIGITS}".replace("192.0.2.1", "7"), "source: it must be one IPv4"),
    (f"{HEAD}key {DIGITS}: 1", "a tunnel has no key"),
    (f"{{key:{DIGITS}}}", "has no value"),
    (f"{HEAD}key: *{DIGITS}", "names no earlier"),
    (HEAD, "key: Field required"),
    (DIGITS, "needs lines such as"),
]


@pytest.mark.parametrize(("text", "message"), REFUSALS, ids=[text for _, text in REFUSALS])
def test_a_bad_tunnel_is_refused_without_showing_its_key(tmp_path, text, message):
    with pytest.raises(InputError, match=f"tunnel.*{message}") as refusal:
        tunnel_from(tmp_path, text)
    assert "1212" not in str(refusal.value)


def test_options_that_contradict_the_tunnel_or_lack_it_are_refused(tmp_path):
    with pytest.raises(InputError, match="is for aes-gcm, and --cipher says aes-ctr-sha1"):
        tunnel_from(tmp_path, yaml.safe_dump(GCM | {"mtu": 576}), Cipher.AES_CTR_SHA1)
    with pytest.raises(InputError, match="this --size needs an mtu of"):
        Ipsec(Options(tunnel=tmp_path / "tunnel"))
    with pytest.raises(InputError, match="--decrypt needs --tunnel"):
        Ipsec(Options(pcap_in=tmp_path, decrypt=True))
