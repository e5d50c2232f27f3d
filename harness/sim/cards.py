"""Reads a card's file, and those that it extends."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from nictune.harness.errors import InputError, first_problem
from nictune.harness.paths import ROOT
from nictune.harness.sim.schema import Hardware
from nictune.harness.yaml_file import read_yaml

CARDS_DIR = ROOT / "workflows" / "cards"
BASES = ("input", "source", "assumed")
MAX_DEPTH = 3


@dataclass(frozen=True)
class Parameter:
    value: Any  # None also stands for a whole part that the card lacks
    basis: str  # one of BASES, or `given` for a plain value
    note: str  # the claim's id, the source, or the reason
    card: str  # that states it


@dataclass(frozen=True)
class SimulatedCard:
    name: str
    parameters: Mapping[str, Parameter]  # by dotted name
    hardware: Hardware

    @property
    def fingerprint(self) -> str:
        return "sim-" + hashlib.sha256(self.hardware.model_dump_json().encode()).hexdigest()[:12]


def shipped_names() -> list[str]:
    return sorted(path.stem for path in CARDS_DIR.glob("*.yaml"))


def _stated(card: str, name: str, entry: dict[str, Any]) -> Parameter:
    bases = [basis for basis in BASES if basis in entry]
    if len(bases) > 1 or entry.keys() - {"value", "how", *BASES}:
        raise ValueError(f"{name}: beside its value, it may have one of input, source and assumed")
    basis = bases[0] if bases else "given"
    return Parameter(entry["value"], basis, str(entry.get(basis, "")), card)


def _flatten(card: str, part: dict[Any, Any], prefix: str = "") -> Iterator[tuple[str, Parameter]]:
    for key, entry in part.items():
        name = f"{prefix}{key}"
        if not isinstance(entry, dict):
            yield name, Parameter(entry, "given", "", card)
        elif "value" in entry:
            yield name, _stated(card, name, entry)
        elif name.count(".") < MAX_DEPTH - 1:
            yield from _flatten(card, entry, f"{name}.")
        else:
            raise ValueError(f"{name} must be a value")


def _override(base: Mapping[str, Parameter], own: Mapping[str, Parameter]) -> dict[str, Parameter]:
    """Null removes a part, and a part's parameter brings a removed one back."""

    def is_replaced(name: str) -> bool:
        return any(name.startswith(f"{new}.") or new.startswith(f"{name}.") for new in own)

    return {name: one for name, one in base.items() if not is_replaced(name)} | dict(own)


def _nest(parameters: Mapping[str, Parameter]) -> dict[str, Any]:
    nested: dict[str, Any] = {}
    for name, parameter in parameters.items():
        *parents, key = name.split(".")
        part = nested
        for parent in parents:
            part = part.setdefault(parent, {})
            if not isinstance(part, dict):
                raise ValueError(f"{parent} is given both as a value and as a part")
        part[key] = parameter.value
    return nested


def _explain(error: ValidationError, known: Mapping[str, Parameter]) -> str:
    for problem in error.errors():
        if problem["type"] == "extra_forbidden":
            name = ".".join(map(str, problem["loc"]))
            hint = "".join(f"; did you mean {n}?" for n in get_close_matches(name, known, 1))
            return f"there is no parameter {name}{hint}"
    return first_problem(error)


def changed(card: SimulatedCard, name: str, values: Mapping[str, Any]) -> SimulatedCard:
    """With other values for some parameters, by dotted name."""
    own = {key: Parameter(value, "given", "", name) for key, value in values.items()}
    parameters = _override(card.parameters, own)
    return SimulatedCard(name, parameters, Hardware.model_validate(_nest(parameters)))


def _base(path: Path, extends: Any) -> Mapping[str, Parameter]:
    if extends is None and path.parent == CARDS_DIR:
        return {}
    if str(extends).lower() not in shipped_names():
        raise ValueError(f"`extends` must name one of {', '.join(shipped_names())}")
    return load_card(str(extends).lower()).parameters


def _read(path: Path) -> SimulatedCard:
    base: Mapping[str, Parameter] = {}
    try:
        content = read_yaml(path)
        if not isinstance(content, dict):
            raise ValueError("a card is a mapping that starts with `extends: CARD`")
        base = _base(path, content.pop("extends", None))
        parameters = _override(base, dict(_flatten(path.stem, content)))
        return SimulatedCard(path.stem, parameters, Hardware.model_validate(_nest(parameters)))
    except ValidationError as error:
        raise InputError(f"{path}: {_explain(error, base)}") from None
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None


def card_path(name: str) -> Path:
    """`name` is a shipped card's, or a file's path."""
    if name in shipped_names():
        return CARDS_DIR / f"{name}.yaml"
    path = Path(name).expanduser().absolute()
    if not path.is_file():
        raise InputError(f"there is no card {name!r}; give a file, or {', '.join(shipped_names())}")
    return path


@cache
def load_card(name: str) -> SimulatedCard:
    return _read(card_path(name))
