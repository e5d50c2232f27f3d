"""The interface that has a node's address, the RDMA port behind it, and the packet ports."""

import re
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address
from typing import Literal

from pydantic import BaseModel

from nictune.harness.doctor.survey import Survey

IFF_UP = 0
Transport = Literal["RoCE", "InfiniBand", "iWARP"]


class Address(BaseModel):
    interface: str
    ip: IPv4Address | IPv6Address
    prefix_bits: int


class Interface(BaseModel):
    name: str
    is_up: bool | None = None
    has_carrier: bool | None = None
    mtu_bytes: int | None = None
    function: str | None = None  # a PCI address or mlx5_core.sf.N; a VLAN or a bond has none
    driver: str | None = None
    sfnum: int | None = None


class Gid(BaseModel):
    index: int
    interface: str
    ip: IPv4Address | IPv6Address
    is_v2: bool


class PacketPort(BaseModel):
    exists: bool
    driver: str | None = None
    vendor: str | None = None
    is_up: bool | None = None


class NetworkFacts(BaseModel):
    addresses: list[Address] = []
    interface: str | None = None
    stack: list[Interface] = []  # the interface, then those below it
    link_gbps: float | None = None
    link_capable_gbps: float | None = None
    rdma_device: str | None = None
    rdma_port: int | None = None
    rdma_driver: str | None = None
    rdma_state: str | None = None  # such as ACTIVE
    transport: Transport | None = None
    is_software: bool = False
    firmware: str | None = None
    gids: list[Gid] = []
    other_gids: list[Gid] = []  # of other ports; complete only if the interface has no GID
    verbs_file: str | None = None
    is_verbs_usable: bool = False
    has_mlx5_ib: bool = False
    packet_ports: dict[str, PacketPort] = {}

    @property
    def mtu_bytes(self) -> int | None:
        return self.stack[0].mtu_bytes if self.stack else None


def read_network(survey: Survey) -> NetworkFacts:
    software = _software_driver(survey)
    transport = _transport(survey)
    return NetworkFacts(
        addresses=_addresses(survey),
        interface=survey.text("stack"),
        stack=[_interface(survey, name) for name in survey.lines("stack")],
        link_gbps=None if software else _link_gbps(survey, transport),
        link_capable_gbps=None if software else _capable_gbps(survey),
        rdma_device=survey.text("rdma/name"),
        rdma_port=survey.integer("rdma/port"),
        rdma_driver=software or (survey.text("rdma/driver") or "").removesuffix(".sf") or None,
        rdma_state=(survey.text("rdma/state") or "").rpartition(" ")[2] or None,
        transport=transport,
        is_software=software is not None,
        firmware=None if software else survey.text("rdma/fw_ver"),
        gids=_gids(survey, "gid"),
        other_gids=_gids(survey, "other_gid"),
        verbs_file=survey.text("rdma/verbs"),
        is_verbs_usable=survey.has("rdma/verbs_usable"),
        has_mlx5_ib="mlx5_ib" in survey.lines("module"),
        packet_ports={name: _packet_port(survey, name) for name in survey.lines("port")},
    )


def _software_driver(survey: Survey) -> str | None:
    """A device's name says nothing: whoever adds one chooses it."""
    description = survey.text("rdma/node_desc") or ""
    if description.startswith("Software iWARP"):
        return "siw"
    return "rxe" if description == "rxe" or survey.has("rdma/parent") else None


def _transport(survey: Survey) -> Transport | None:
    if "RNIC" in (survey.text("rdma/node_type") or ""):
        return "iWARP"
    layers: dict[str | None, Transport] = {"Ethernet": "RoCE", "InfiniBand": "InfiniBand"}
    return layers.get(survey.text("rdma/link_layer"))


def _link_gbps(survey: Survey, transport: Transport | None) -> float | None:
    """An RDMA port's rate is one member's on a bond, and a made-up figure while it is down."""
    mbps = survey.integer(f"net/{survey.text('stack')}/speed")
    # Older kernels print an unknown speed as an unsigned -1.
    if transport != "InfiniBand" and mbps and mbps != 2**32 - 1:
        return mbps / 1000
    is_active = (survey.text("rdma/state") or "").endswith("ACTIVE")
    return survey.quantity("rdma/rate") if is_active else None


def _capable_gbps(survey: Survey) -> float | None:
    supported = " ".join(survey.lines("ethtool")).partition("dvertised")[0]
    modes_mbps = re.findall(r"\b([0-9]{1,8})base", supported)
    return max((int(mbps) / 1000 for mbps in modes_mbps), default=None)


def _addresses(survey: Survey) -> list[Address]:
    found = []
    for line in survey.lines("ip"):
        if match := re.match(r"\d+: ([^\s@]+)\S* +inet6? (\S+?)(?: peer \S+)?/(\d{1,3})\b", line):
            with suppress(ValueError):
                ip = ip_address(match[2])
                found.append(Address(interface=match[1], ip=ip, prefix_bits=int(match[3])))
    return found


def _interface(survey: Survey, name: str) -> Interface:
    return Interface(
        name=name,
        is_up=survey.bit(f"net/{name}/flags", IFF_UP),
        has_carrier=survey.bit(f"net/{name}/carrier", 0),
        mtu_bytes=survey.integer(f"net/{name}/mtu"),
        function=survey.text(f"net/{name}/function"),
        driver=survey.text(f"net/{name}/driver"),
        sfnum=survey.integer(f"net/{name}/sfnum"),
    )


def _gids(survey: Survey, key: str) -> list[Gid]:
    found = []
    for line in survey.lines(key):
        with suppress(ValueError):
            index, interface, text, *kind = line.split()
            gid = IPv6Address(text)
            ip = gid.ipv4_mapped or gid
            found.append(Gid(index=int(index), interface=interface, ip=ip, is_v2="v2" in kind))
    return found


def _packet_port(survey: Survey, name: str) -> PacketPort:
    return PacketPort(
        exists=survey.has(f"port/{name}/exists"),
        driver=survey.text(f"port/{name}/driver"),
        vendor=survey.text(f"port/{name}/vendor"),
        is_up=survey.bit(f"port/{name}/flags", IFF_UP),
    )
