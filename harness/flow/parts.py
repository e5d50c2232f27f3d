"""What a flow is made of, whatever its design."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from nictune.harness.flow.places import Code, Place

LEN_BYTES = 2  # of a variable field's length, in a queue

FROM_NET, TO_NET, FROM_APP, TO_APP = "from_net", "to_net", "from_app", "to_app"
SOURCES, SINKS = (FROM_NET, FROM_APP), (TO_NET, TO_APP)
MARKERS = GET_START, GET_END, SET_START, SET_END = "get_start", "get_end", "set_start", "set_end"
OUT = "out"


class Device(StrEnum):
    NIC = "NIC"
    CPU = "CPU"


class Policy(StrEnum):
    OFF = "off"
    WRITE_THROUGH = "write-through"
    WRITE_BACK = "write-back"


class Shape(StrEnum):
    BYTES = "bytes"
    INTEGER = "integer"
    ARRAY = "array"
    POINTER = "pointer"
    OTHER = "other"


@dataclass(frozen=True)
class Field:
    """Of the per-packet state. A value on a port is one too, named ELEMENT__NAME."""

    name: str
    type: str
    place: Place
    shape: Shape = Shape.OTHER
    size: int = 0  # in bytes, or the most
    has_pointer: bool = False

    @property
    def atoms(self) -> frozenset[str]:
        """What liveness tracks: a variable field's length can be live without its bytes."""
        return frozenset({self.name, f"{self.name}.len"} if self.is_variable else {self.name})

    @property
    def is_variable(self) -> bool:
        return self.shape == Shape.BYTES


def name_of(atom: str) -> str:
    return atom.partition(".")[0]


@dataclass(frozen=True)
class State:
    name: str
    type: str
    place: Place
    by: str | None = None
    per_core: bool = False
    object_bytes: int = 0
    init: Code | None = None
    report: Code | None = None


@dataclass(frozen=True)
class Effects:
    """What a body does to the packet, in atoms."""

    reads: Mapping[str, Place] = field(default_factory=dict)  # on some way, before writing them
    # Likewise, but in part or through a pointer: it may be reading them, or only filling them in.
    touches: Mapping[str, Place] = field(default_factory=dict)
    writes: Mapping[str, frozenset[str]] = field(default_factory=dict)  # on every way to that port
    assigns: Mapping[str, Place] = field(default_factory=dict)  # may, in any manner
    states: Mapping[str, Place] = field(default_factory=dict)
    drop: Place | None = None
    lends: Mapping[str, Place] = field(default_factory=dict)  # fields that another points into


@dataclass(frozen=True)
class Node:
    """An element, or else a source, a sink or a cache's marker."""

    name: str
    place: Place
    outputs: Mapping[str, tuple[str, ...]]  # each port's types
    takes: Mapping[str, str] = field(default_factory=dict)
    body: Code | None = None
    scratch_bytes: int = 0
    effects: Effects = field(default_factory=Effects)

    def taken_field(self, name: str) -> str:
        return f"{self.name}__{name}"


@dataclass(frozen=True)
class Edge:
    source: str
    port: str
    target: str
    place: Place
    links: tuple[str, ...]  # the user's connections that it stands for, each as ELEMENT.PORT

    @property
    def name(self) -> str:
        return f"{self.source}.{self.port}"


@dataclass(frozen=True)
class CacheSpec:
    key: str
    value: tuple[str, ...]
    policy: Policy
    entries: int
    entry_bytes: int
    place: Place


@dataclass(frozen=True)
class Load:
    """The bodies of struct nt_client_def, or `prepare` in their place."""

    state: Code | None = None
    bodies: Mapping[str, Code] = field(default_factory=dict)


@dataclass(frozen=True)
class Program:
    """All that is not wiring."""

    place: Place
    prelude: Code
    fields: Mapping[str, Field]
    states: Mapping[str, State]
    cache: CacheSpec | None
    load: Load
    udp_port: int
    task: Mapping[str, int | str]

    def atoms_of(self, names: Iterable[str]) -> frozenset[str]:
        return frozenset(atom for name in names for atom in self.fields[name].atoms)
