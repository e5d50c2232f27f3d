"""What a user writes. It only records, and refuses what is wrong in a single call."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from nictune.harness.flow import parts
from nictune.harness.flow.parts import CacheSpec, Device, Field, Load, Node, Policy, Shape, State
from nictune.harness.flow.places import Code, FlowError, Place, caller, code_of_caller
from nictune.harness.jobs import MAX_REQUEST_BYTES

NIC, CPU = Device.NIC, Device.CPU

MAX_CORES = 16
MAX_ELEMENTS = 64
MAX_FIELDS = 64
MAX_STATES = 31  # NT_FLOW_MAX_STATES, less the cache's
MAX_FIELD_BYTES = 32768
# What bodies see, and the keywords that would make likely names.
RESERVED = frozenset(
    {"pkt", "self", "scratch", "drop", "run", "part", "parts", "if", "else", "default", "case"}
    | {"return", "break", "continue", "do", "for", "while", "switch", "short", "long", "register"}
)


@dataclass(frozen=True)
class Bytes:
    """The type of a field of variable length, up to `most` bytes."""

    most: int = MAX_REQUEST_BYTES


def _name(name: object, what: str, taken: Any = ()) -> str:
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z](_?[A-Za-z0-9])*", name):
        raise FlowError(caller(), f"{what} needs a name of letters, digits and _, not {name!r}")
    if name in RESERVED or name.startswith(("flow_", "nt_")):
        raise FlowError(caller(), f"{what} cannot be called {name}, which C or nictune has taken")
    if name in taken:
        raise FlowError(caller(), f"{what} cannot be called {name}, which is taken already")
    return name


def _number(value: object, what: str, least: int, most: int) -> int:
    if type(value) is not int or not least <= value <= most:
        raise FlowError(caller(), f"{what} must be from {least} to {most}, not {value!r}")
    return value


def _type(text: object, what: str) -> str:
    if not isinstance(text, str) or not text.strip() or re.search(r"[;{}#\n]", text):
        raise FlowError(caller(), f"{what} needs a C type, such as 'uint32_t', not {text!r}")
    return text.strip()


def _listed(names: str | Sequence[str]) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)


def _code(text: str | None) -> Code | None:
    return None if text is None else code_of_caller(text)


class Queue:
    """Logical channels that share physical instances, one for each core that takes from them.

    `a >> queue[0] >> b`. Packets with the same `by` field take the same instance, and keep their
    order there whatever their channels. Without `by`, the instances take turns.
    """

    def __init__(self, channels: int = 1, *, by: str | None = None, instances: int | None = None):
        self.place, self.by = caller(), None if by is None else _name(by, "a queue's `by`")
        self.instances = (
            None if instances is None else _number(instances, "instances", 1, MAX_CORES)
        )
        self.channels = [Channel(self, n) for n in range(_number(channels, "channels", 1, 64))]

    def __getitem__(self, number: int) -> "Channel":
        return self.channels[_number(number, "this queue's channel", 0, len(self.channels) - 1)]

    def only_channel(self) -> "Channel":
        if len(self.channels) > 1:
            raise FlowError(caller(), "this queue has several channels; name one, as in queue[0]")
        return self.channels[0]

    def __rshift__(self, target: "Element") -> "Element":
        return self.only_channel() >> target


@dataclass(eq=False)
class Channel:
    queue: Queue
    number: int
    target: "tuple[Element, Place] | None" = None

    def __rshift__(self, target: "Element") -> "Element":
        if not isinstance(target, Element):
            raise FlowError(caller(), "a queue must lead to an element")
        if self.target and self.target[0] is not target:
            raise FlowError(caller(), f"this channel already leads to {self.target[0]._node.name}")
        self.target = (target, caller())
        return target


@dataclass(eq=False)
class Port:
    name: str  # as ELEMENT.PORT
    link: "tuple[Element | Channel, Place] | None" = None

    def __rshift__(self, target: "Element | Channel | Queue") -> Any:
        target = target.only_channel() if isinstance(target, Queue) else target
        if not isinstance(target, Element | Channel):
            what = f"the port {target.name}" if isinstance(target, Port) else repr(target)
            raise FlowError(caller(), f">> must lead to an element or a queue, not to {what}")
        if self.link and self.link[0] is not target:
            raise FlowError(caller(), f"{self.name} is connected already, at {self.link[1]}")
        self.link = (target, caller())
        return target


class Element:
    """Its attributes are its output ports. With only one, the element stands for that."""

    def __init__(self, flow: "Flow", node: Node):
        self._flow, self._node = flow, node
        self._ports = {port: Port(f"{node.name}.{port}") for port in node.outputs}

    def __getattr__(self, port: str) -> Port:
        if port.startswith("_"):
            raise AttributeError(port)
        if port not in self._ports:
            known = ", ".join(self._ports) or "none"
            raise FlowError(caller(), f"{self._node.name} has no port {port}; it has: {known}")
        return self._ports[port]

    def __rshift__(self, target: "Element | Channel | Queue") -> Any:
        if len(self._ports) != 1:
            how = (
                f"name one of its ports: {', '.join(self._ports)}" if self._ports else "it has none"
            )
            raise FlowError(caller(), f"{self._node.name} has no single output; {how}")
        return next(iter(self._ports.values())) >> target


@dataclass(frozen=True)
class Cache:
    get_start: Element
    get_end: Element
    set_start: Element
    set_end: Element


@dataclass(frozen=True)
class Placing:
    device: Device
    nodes: tuple[str, ...]
    cores: int
    by: str | None
    place: Place


@dataclass
class Record:
    """All that was said of a flow, for the compiler."""

    place: Place
    prelude: Code
    udp_port: int
    task: Mapping[str, int | str]
    fields: dict[str, Field] = field(default_factory=dict)
    states: dict[str, State] = field(default_factory=dict)
    elements: dict[str, Element] = field(default_factory=dict)
    placings: list[Placing] = field(default_factory=list)
    cache: CacheSpec | None = None
    load: Load = field(default_factory=Load)


class Flow:
    """`prelude` has includes, types and functions for all bodies. `task` is for `run`."""

    def __init__(
        self,
        prelude: str = "",
        *,
        udp_port: int = 18591,
        task: Mapping[str, int | str] | None = None,
    ):
        task = dict(task or {})
        if not all(isinstance(k, str) and isinstance(v, int | str) for k, v in task.items()):
            raise FlowError(caller(), "`task` must map names to whole numbers or text")
        port = _number(udp_port, "udp_port", 1, 65535)
        self.record = Record(caller(), code_of_caller(prelude), port, task)
        self.fields(request=Bytes(), answer=Bytes())
        self.from_net, self.from_app = (self._add(name, {parts.OUT: ()}) for name in parts.SOURCES)
        self.to_net, self.to_app = (self._add(name, {}) for name in parts.SINKS)

    def _add(self, name: str, outputs: Mapping[str, tuple[str, ...]], **more: Any) -> Element:
        self.record.elements[name] = Element(self, Node(name, caller(), outputs, **more))
        return self.record.elements[name]

    def fields(self, /, **types: str | Bytes) -> None:
        """Adds to the per-packet state, which bodies reach as `pkt->NAME`."""
        fields = self.record.fields
        for name, kind in types.items():
            _name(name, "a field", fields)
            _number(len(fields) + 1, "the number of fields", 1, MAX_FIELDS)
            if isinstance(kind, Bytes):
                most = _number(kind.most, f"the most bytes of {name}", 1, MAX_FIELD_BYTES)
                fields[name] = Field(name, "struct nt_bytes", caller(), Shape.BYTES, most)
            else:
                fields[name] = Field(name, _type(kind, f"{name}, unless it is Bytes(),"), caller())

    def state(
        self,
        name: str,
        type: str,
        *,
        by: str | None = None,
        per_core: bool = False,
        object_bytes: int = 0,
        init: str | None = None,
        report: str | None = None,
    ) -> None:
        """State that outlasts packets, which bodies reach through the pointer `name`.

        With `by`, each packet needs only the part for its value of that field. A `per_core` one
        may differ between cores without harm.
        """
        states = self.record.states
        _name(name, "a state", states)
        _number(len(states) + 1, "the number of states", 1, MAX_STATES)
        if by is not None and per_core:
            raise FlowError(caller(), f"{name} cannot be both `by` a field and `per_core`")
        states[name] = State(
            name,
            _type(type, name),
            caller(),
            None if by is None else _name(by, "a state's `by`"),
            bool(per_core),
            _number(object_bytes, "object_bytes", 0, 2**31),
            _code(init),
            _code(report),
        )

    def element(
        self,
        name: str,
        body: str,
        *,
        outputs: Sequence[str] | Mapping[str, str | Sequence[str]] = (parts.OUT,),
        takes: Mapping[str, str] | None = None,
        scratch: int = 0,
    ) -> Element:
        """`outputs` are names, or the types of the values that each passes. `takes` names those."""
        _name(name, "an element", [*self.record.elements, *parts.MARKERS])
        written = sum(one._node.body is not None for one in self.record.elements.values())
        _number(written + 1, "the number of elements", 1, MAX_ELEMENTS)
        ports: dict[str, tuple[str, ...]] = {}
        for port in _listed(list(outputs) if isinstance(outputs, Mapping) else outputs):
            types = _listed(outputs[port]) if isinstance(outputs, Mapping) else ()
            ports[_name(port, "a port", ports)] = tuple(_type(t, f"{name}.{port}") for t in types)
        if not isinstance(takes or {}, Mapping):
            raise FlowError(caller(), "`takes` must map names to C types: {'count': 'uint32_t'}")
        return self._add(
            name,
            ports,
            takes={_name(n, "a value", ports): _type(t, n) for n, t in (takes or {}).items()},
            body=code_of_caller(body),
            scratch_bytes=_number(scratch, "scratch", 0, 2**20),
        )

    def cache(
        self,
        *,
        key: str,
        value: str | Sequence[str],
        policy: str = Policy.WRITE_THROUGH,
        entries: int = 8192,
        entry_bytes: int = 252,
    ) -> Cache:
        """Its four markers go around the get and the set of the `value` fields under `key`."""
        if self.record.cache:
            raise FlowError(
                caller(), f"a flow has one cache, which is at {self.record.cache.place}"
            )
        if policy not in list(Policy):
            raise FlowError(caller(), f"there is no policy {policy!r}; choose {', '.join(Policy)}")
        self.record.cache = CacheSpec(
            _name(key, "a cache's key"),
            tuple(dict.fromkeys(_name(one, "a cache's value", [key]) for one in _listed(value))),
            Policy(policy),
            _number(entries, "entries", 8, 2**24),
            _number(entry_bytes, "entry_bytes", 1, 4096),
            caller(),
        )
        return Cache(*(self._add(name, {parts.OUT: ()}) for name in parts.MARKERS))

    def segment(
        self, device: Device, *members: Element | Cache, cores: int = 1, by: str | None = None
    ) -> None:
        """Runs these, and what follows them, on that many cores. `by` steers packets to those."""
        if device not in list(Device):
            raise FlowError(caller(), "a segment starts with its device, which is NIC or CPU")
        elements = [e for m in members for e in (vars(m).values() if isinstance(m, Cache) else [m])]
        if not elements or not all(isinstance(e, Element) and e._flow is self for e in elements):
            raise FlowError(caller(), "after its device, a segment lists elements of this flow")
        self.record.placings.append(
            Placing(
                Device(device),
                tuple(one._node.name for one in elements),
                _number(cores, "cores", 1, MAX_CORES),
                None if by is None else _name(by, "a segment's `by`"),
                caller(),
            )
        )

    def load(
        self,
        *,
        state: str | None = None,
        init: str | None = None,
        request: str | None = None,
        check: str | None = None,
        prepare: str | None = None,
    ) -> None:
        """The built-in load, as bodies for struct nt_client_def. Or `prepare` sets one up."""
        given = {"init": init, "request": request, "check": check, "prepare": prepare}
        bodies = {name: code_of_caller(text) for name, text in given.items() if text is not None}
        if prepare is not None and (state or len(bodies) > 1):
            raise FlowError(
                caller(), "`prepare` replaces the whole load, so give nothing beside it"
            )
        kind = None if state is None else Code(_type(state, "the load's state"), caller())
        self.record.load = Load(kind, bodies)
