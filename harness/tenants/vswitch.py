"""A switch's rules, and their form for runtime/apps/tenants/vswitch.c."""

from ipaddress import IPv4Network
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from nictune.harness.tenants.values import Entry, Port
from nictune.models.values import Number

MAX_RULES = 64
MAX_STEPS = 256
CLASSES = 4
OUTPUT = 6
STEPS = {
    **{"swap_mac": [0], "swap_ip": [1], "swap_ports": [2], "swap": [0, 1, 2]},
    **{"compress": [3], "decompress": [4], "host": [5], "output": [OUTPUT], "drop": []},
    **{f"output:{n}": [OUTPUT + n] for n in range(CLASSES)},
}
PROTOCOLS = {"icmp": 1, "tcp": 6, "udp": 17, "ipcomp": 108}
ANYTHING = [-1, 2**32]  # also a packet that lacks the field


def _network(text: Any) -> IPv4Network:
    try:
        return IPv4Network(str(text).strip(), strict=False)
    except ValueError:
        raise ValueError("it must be an IPv4 address or prefix, such as 10.0.0.0/8") from None


def _protocol(name: Any) -> Any:
    if isinstance(name, str) and name.lower() not in PROTOCOLS:
        raise ValueError(f"it must be a number, or one of {', '.join(PROTOCOLS)}")
    return PROTOCOLS[name.lower()] if isinstance(name, str) else name


Network = Annotated[IPv4Network, BeforeValidator(_network)]


class Match(Entry):
    origin: Literal["wire", "host"] | None = Field(None, alias="from")
    src: Network | None = None
    dst: Network | None = None
    proto: Annotated[int, Number, BeforeValidator(_protocol), Field(ge=0, le=255)] | None = None
    sport: Port | None = None
    dport: Port | None = None

    def ranges(self) -> list[list[int]]:
        def span(value: IPv4Network | int | None) -> list[int]:
            if isinstance(value, IPv4Network):
                return [int(value[0]), int(value[-1])]
            return ANYTHING if value is None else [value, value]

        origin = self.origin and int(self.origin == "host")
        return list(map(span, (origin, self.src, self.dst, self.proto, self.sport, self.dport)))


class Rule(Entry):
    match: Match = Match.model_validate({})
    actions: tuple[str, ...]

    @field_validator("actions", mode="before")
    @classmethod
    def _as_typed(cls, actions: Any) -> Any:
        """With a space after its colon, YAML reads `output: 1` as a mapping."""
        if isinstance(actions, str):
            return actions.replace(",", " ").split()
        if not isinstance(actions, list):
            return actions
        return [
            f"output:{one['output']}" if isinstance(one, dict) and list(one) == ["output"] else one
            for one in actions
        ]

    @field_validator("actions")
    @classmethod
    def _known(cls, actions: tuple[str, ...]) -> tuple[str, ...]:
        for action in actions:
            if action not in STEPS:
                raise ValueError(f"there is no action {action!r}; choose {', '.join(STEPS)}")
        if sum(len(STEPS[action]) for action in actions) > MAX_STEPS:
            raise ValueError(f"a rule has at most {MAX_STEPS} actions, of which swap is three")
        if "drop" in actions and len(actions) > 1:
            raise ValueError("drop must be a rule's only action")
        return actions

    @model_validator(mode="after")
    def _makes_no_circle(self) -> Self:
        if "host" in self.actions and self.match.origin != "wire":
            raise ValueError("the host sends each packet back, so `host` needs match: {from: wire}")
        return self

    @property
    def steps(self) -> list[int]:
        return [step for action in self.actions for step in STEPS[action]]
