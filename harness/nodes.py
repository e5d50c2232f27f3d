"""What an inventory says about one node: its `nictune_` variables, checked."""

import re
from ipaddress import IPv4Address
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, IPvAnyAddress, field_validator, model_validator

from nictune.harness.addresses import Mac
from nictune.harness.testbed import MAX_WORKERS

Role = Literal["client", "host", "soc"]
PCI_PATTERN = r"^([0-9a-fA-F]{4,8}:)?[0-9a-fA-F]{2}:[0-9a-fA-F]{2}\.[0-7]$"


def _full_pci(address: Any) -> Any:
    if isinstance(address, float):
        raise ValueError("YAML read this PCI address as a number, so put it in quotes")
    if not isinstance(address, str):
        return address
    return ("0000:" * (address.count(":") == 1) + address).lower()


# Every command imports these, and few read an inventory, so their validators are built on demand.
class Port(BaseModel):
    """A packet port, on exactly one of a PCI function, a scalable function or an interface."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    pci: str | None = Field(None, pattern=PCI_PATTERN)
    function: str | None = Field(None, pattern=r"^mlx5_core\.sf\.\d{1,6}$")
    interface: str | None = Field(None, pattern=r"^[\w.-]{1,15}$")  # through af_packet
    args: str = Field("", pattern=r"^[\w=,.:\[\]-]*$")
    address: IPv4Address
    queues: int = Field(1, ge=1, le=MAX_WORKERS)
    rss: bool = True
    mac: Mac | None = None
    peers: tuple[Role, ...] = ("client", "host", "soc")

    _pci = field_validator("pci", mode="before")(_full_pci)

    @model_validator(mode="after")
    def _one_device(self) -> Self:
        if [self.pci, self.function, self.interface].count(None) != 2:
            raise ValueError("a port needs exactly one of pci, function and interface")
        return self

    @property
    def device(self) -> str:
        return self.pci or self.function or self.interface or ""


class Variables(BaseModel):
    """Each is written with `nictune_` before it. docs/inventories.md explains them."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, coerce_numbers_to_str=True, defer_build=True
    )

    address: IPvAnyAddress
    gid_index: int | None = Field(None, ge=0, le=255)
    traffic_class: int = Field(0, ge=0, le=255)
    cpus: tuple[Annotated[int, Field(ge=0, lt=1024)], ...] | None = Field(
        None, min_length=1, max_length=MAX_WORKERS
    )
    ports: tuple[Port, ...] = ()
    doca: bool = True
    doca_pci: str | None = Field(None, pattern=PCI_PATTERN)
    host: str | None = None
    jump: bool | None = None
    clients: tuple[str, ...] | None = Field(None, min_length=1)
    control_port: int = Field(18590, ge=1, le=65535)
    home: str | None = Field(None, pattern=r"^/[\w/. @+-]*$")

    _pci = field_validator("doca_pci", mode="before")(_full_pci)

    @field_validator("cpus", mode="before")
    @classmethod
    def _as_linux_lists_them(cls, cpus: Any) -> Any:
        """Such as 2-5,8, or 3."""
        if not isinstance(cpus, str | int):
            return cpus
        ranges = [
            re.fullmatch(r"(\d{1,4})(?:-(\d{1,4}))?", p.strip()) for p in str(cpus).split(",")
        ]
        if not all(ranges):
            raise ValueError("it must be a list such as [2, 3] or 2-5,8")
        return [n for r in ranges if r for n in range(int(r[1]), int(r[2] or r[1]) + 1)]

    @field_validator("cpus")
    @classmethod
    def _each_once(cls, cpus: tuple[int, ...] | None) -> tuple[int, ...] | None:
        return cpus and tuple(dict.fromkeys(cpus))

    @field_validator("clients", mode="before")
    @classmethod
    def _one_or_several(cls, clients: Any) -> Any:
        return clients.replace(",", " ").split() if isinstance(clients, str) else clients

    @field_validator("address", mode="before")
    @classmethod
    def _without_prefix(cls, address: Any) -> Any:
        """As `ip address` prints it."""
        return str(address).partition("/")[0].strip()


class Node(Variables):
    name: str
    role: Role
    become: bool = False  # its programs run as root
    connection: dict[str, Any] = {}  # the inventory's other variables, for Ansible
