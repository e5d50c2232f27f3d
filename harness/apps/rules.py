"""The firewall's file of rules (docs/firewall.md)."""

import ipaddress
import re
import struct
from dataclasses import dataclass
from pathlib import Path

from nictune.harness.errors import InputError
from nictune.harness.files import read_text

MAX_RULES = 16384  # FIREWALL_MAX_RULES
MAX_CHARACTERS = 2**23
RULE = struct.Struct("!6B2x4H16s16s")  # struct rule
ACTIONS = {"allow": True, "deny": False}
PROTOCOLS = {
    **{"icmp": 1, "igmp": 2, "tcp": 6, "udp": 17, "gre": 47, "esp": 50, "ah": 51},
    **{"icmpv6": 58, "ospf": 89, "sctp": 132},
}
WITH_PORTS = ("tcp", "udp", "sctp")
ANY = ("any", "*")
ALL_PORTS = (0, 65535)
FORM = "ACTION PROTOCOL SOURCE DESTINATION, and then either no ports or both ends' ports"

Network = ipaddress.IPv4Network | ipaddress.IPv6Network


@dataclass(frozen=True)
class Rules:
    packed: list[bytes]
    allows_non_ip: bool


def _shown(word: str) -> str:
    return repr(word if len(word) <= 50 else f"{word[:50]}...")


def _protocol(word: str) -> int | None:
    if word in ANY:
        return None
    if re.fullmatch(r"[0-9]{1,3}", word) and int(word) <= 255:
        return int(word)
    if word not in PROTOCOLS:
        raise ValueError(
            f"{_shown(word)} is no protocol; give any, 0 to 255, or one of {', '.join(PROTOCOLS)}"
        )
    return PROTOCOLS[word]


def _network(word: str) -> Network | None:
    if word in ANY:
        return None
    try:
        # Python also takes masks, and guesses whether they are inverted.
        if not re.fullmatch(r"[0-9a-f:.]+(/[0-9]+)?", word):
            raise ValueError
        given = ipaddress.ip_interface(word)
    except ValueError:
        raise ValueError(f"{_shown(word)} is no address or prefix, such as 10.0.0.0/8") from None
    if given.ip != given.network.network_address:
        raise ValueError(f"{word} has bits set past its prefix; did you mean {given.network}?")
    return given.network


def _ports(word: str) -> tuple[int, int]:
    if word in ANY:
        return ALL_PORTS
    match = re.fullmatch(r"([0-9]{1,5})(?:[-:]([0-9]{1,5}))?", word)
    if not match or not int(match[1]) <= int(match[2] or match[1]) <= ALL_PORTS[1]:
        raise ValueError(f"{_shown(word)} is no port or rising range, such as 80 or 1024-65535")
    return int(match[1]), int(match[2] or match[1])


def _pack(allows: bool, words: list[str]) -> bytes:
    if len(words) not in (3, 5):
        raise ValueError(f"a rule is {FORM}")
    protocol, networks = _protocol(words[0]), [_network(word) for word in words[1:3]]
    ports = [_ports(word) for word in words[3:]] or [ALL_PORTS] * 2
    versions = {network.version for network in networks if network}
    if len(versions) > 1:
        raise ValueError("one address is IPv4 and the other IPv6")
    if ports != [ALL_PORTS] * 2 and protocol not in (None, *map(PROTOCOLS.get, WITH_PORTS)):
        raise ValueError(f"only {', '.join(WITH_PORTS)} have ports")
    return RULE.pack(
        *(allows, max(versions, default=0), protocol or 0, 0 if protocol is None else 255),
        *(network.prefixlen if network else 0 for network in networks),
        *(ports[end][bound] for bound in (0, 1) for end in (0, 1)),
        *(network.network_address.packed if network else b"" for network in networks),
    )


def read_rules(path: Path) -> Rules:
    text = read_text(path)
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"{path} is over the limit of {MAX_CHARACTERS >> 20} MiB")
    packed: list[bytes] = []
    non_ip: list[bool] = []
    for number, line in enumerate(re.split(r"\r\n?|\n", text), 1):
        words = line.partition("#")[0].lower().split()
        try:
            if words and words[0] not in ACTIONS:
                raise ValueError(f"a rule starts with allow or deny, not {_shown(words[0])}")
            if words[1:] == ["non-ip"]:
                non_ip.append(ACTIONS[words[0]])
            elif words:
                packed.append(_pack(ACTIONS[words[0]], words[1:]))
            if len(packed) > MAX_RULES:
                raise ValueError(f"there are more than {MAX_RULES} rules")
        except ValueError as error:
            raise InputError(f"{path}, line {number}: {error}") from None
    if not packed and not non_ip:
        raise InputError(f"{path} has no rules")
    return Rules(packed, any(non_ip[:1]))
