"""Reads a card's file, and those that it extends."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import Any, get_args

from pydantic import ValidationError

from nictune.harness.errors import InputError, first_problem
from nictune.harness.paths import ROOT
from nictune.harness.sim.schema import Hardware, Part
from nictune.harness.yaml_file import read_yaml

CARDS_DIR = ROOT / "workflows" / "cards"
BASES = ("input", "source", "assumed")
# The first is the second with more parts, in the same server, so evidence holds for both.
SAME_HARDWARE = {("bluefield2", "connectx6")}


def _names_in(part: type[Part], prefix: str = "") -> Iterator[str]:
    for key, field in part.model_fields.items():
        yield prefix + key
        for kind in (field.annotation, *get_args(field.annotation)):
            if isinstance(kind, type) and issubclass(kind, Part):
                yield from _names_in(kind, f"{prefix}{key}.")


NAMES = tuple(_names_in(Hardware))
PARTS = frozenset(name.rpartition(".")[0] for name in NAMES if "." in name)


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


def _check_name(name: str) -> None:
    if name not in NAMES:
        # A line with too little indentation has the right key in the wrong part.
        misplaced = [known for known in NAMES if known.endswith(f".{name}")]
        guesses = misplaced or get_close_matches(name.lower(), NAMES, 1)
        hint = f"; did you mean {' or '.join(guesses)}?" if guesses else ""
        raise ValueError(f"there is no parameter {name}{hint}")


def _stated(card: str, name: str, entry: dict[Any, Any]) -> Parameter:
    bases = [basis for basis in BASES if basis in entry]
    if "value" not in entry or len(bases) > 1 or entry.keys() - {"value", "how", *BASES}:
        raise ValueError(f"{name} takes a value, or `value` with one of input, source and assumed")
    if name in PARTS and entry["value"] is not None:
        raise ValueError(f"{name} is a part: give its parameters, or null for a card without it")
    basis = bases[0] if bases else "given"
    return Parameter(entry["value"], basis, str(entry.get(basis, "")), card)


def _flatten(card: str, part: dict[Any, Any], prefix: str = "") -> Iterator[tuple[str, Parameter]]:
    for key, entry in part.items():
        name = f"{prefix}{key}"
        _check_name(name)
        if not isinstance(entry, dict):
            yield name, _stated(card, name, {"value": entry})
        elif name in PARTS and "value" not in entry:
            yield from _flatten(card, entry, f"{name}.")
        else:
            yield name, _stated(card, name, entry)


def _own(card: str, content: dict[Any, Any]) -> dict[str, Parameter]:
    """A dotted key is a second way to name a parameter, so YAML sees no repeat."""
    own: dict[str, Parameter] = {}
    for name, parameter in _flatten(card, content):
        for earlier in own:
            if f"{name}.".startswith(f"{earlier}.") or earlier.startswith(f"{name}."):
                raise ValueError(f"{min(name, earlier)} is given twice")
        own[name] = parameter
    return own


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
        part[key] = parameter.value
    return nested


def _explain(error: ValidationError) -> str:
    missing = [problem["loc"] for problem in error.errors() if problem["type"] == "missing"]
    if not missing:
        return first_problem(error)
    part = missing[0][:-1]
    keys = ", ".join(str(place[-1]) for place in missing if place[:-1] == part)
    name = ".".join(map(str, part))
    return f"the card that it extends has no {name}; to add one, also give {keys}"


def changed(card: SimulatedCard, name: str, values: Mapping[str, Any]) -> SimulatedCard:
    """With other values for some parameters, by dotted name."""
    own = {key: Parameter(value, "given", "", name) for key, value in values.items()}
    parameters = _override(card.parameters, own)
    return SimulatedCard(name, parameters, Hardware.model_validate(_nest(parameters)))


def _inherited(parameter: Parameter) -> Parameter:
    """What was measured on one card is no evidence for another."""
    if parameter.basis in ("input", "source"):
        return replace(parameter, basis="assumed", note=f"as on {parameter.card}")
    return parameter


def _base(path: Path, extends: Any) -> Mapping[str, Parameter]:
    is_shipped = path.parent.resolve() == CARDS_DIR.resolve()
    if extends is None and is_shipped:
        return {}
    base = str(extends).lower()
    if base not in shipped_names():
        raise ValueError(f"`extends` must name one of {', '.join(shipped_names())}")
    parameters = load_card(base).parameters
    if is_shipped and (path.stem, base) in SAME_HARDWARE:
        return parameters
    return {name: _inherited(parameter) for name, parameter in parameters.items()}


def _read(path: Path) -> SimulatedCard:
    try:
        content = read_yaml(path)
        if not isinstance(content, dict):
            raise ValueError("a card is a mapping that starts with `extends: CARD`")
        base = _base(path, content.pop("extends", None))
        parameters = _override(base, _own(path.stem, content))
        return SimulatedCard(path.stem, parameters, Hardware.model_validate(_nest(parameters)))
    except ValidationError as error:
        raise InputError(f"{path}: {_explain(error)}") from None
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
