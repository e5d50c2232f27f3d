"""A file that declares tenants. docs/tenants.md describes it."""

import os
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, Field, ValidationError

from nictune.harness.addresses import Mac
from nictune.harness.errors import InputError, first_problem
from nictune.harness.tenants.apps import APPS, KvLoad, Load, Options, Own
from nictune.harness.tenants.values import Entry, SizeBytes, Weight
from nictune.harness.tenants.vswitch import CLASSES
from nictune.harness.yaml_file import read_yaml
from nictune.models.values import Number

MAX_TENANTS = 16

Model = TypeVar("Model", bound=BaseModel)


class Isolation(Entry):
    memory: bool = True
    cores: bool = True
    pools: bool = True
    egress: bool = True
    cache: bool = True
    accelerators: bool = True


def _all_or_each(value: Any) -> Any:
    if not isinstance(value, bool | dict):
        raise ValueError("it must be `off`, or a mapping such as {cache: off}")
    return dict.fromkeys(Isolation.model_fields, value) if isinstance(value, bool) else value


def _as_list(tenants: Any) -> Any:
    """They may also stand under their names."""
    if not isinstance(tenants, dict):
        return tenants
    return [{"name": n} | one if isinstance(one, dict) else one for n, one in tenants.items()]


class _File(Entry):
    tenants: Annotated[
        list[Any], BeforeValidator(_as_list), Field(min_length=1, max_length=MAX_TENANTS)
    ]
    isolation: Annotated[Isolation, BeforeValidator(_all_or_each)] = Isolation()
    egress_gbps: Annotated[float, Number, Field(ge=0.001, le=4000)] | None = None
    resctrl: bool = False


class _Tenant(Entry):
    app: str
    name: Any = None
    weight: Weight = 1
    cores: Annotated[int, Number, Field(ge=1)] = 1
    mac: Mac | None = None
    memory: SizeBytes | None = None
    classes: tuple[Weight, ...] = Field((1,), min_length=1, max_length=CLASSES)
    options: dict[str, Any] = Field(default_factory=dict)
    load: Any = Field(default_factory=dict)


@dataclass(frozen=True)
class Tenant:
    name: str
    app: str
    source: Path | None  # a user's C file
    weight: int
    cores: int
    mac: str
    memory_bytes: int
    classes: tuple[int, ...]
    options: Options
    load: Load | None


@dataclass(frozen=True)
class Tenancy:
    tenants: tuple[Tenant, ...]
    isolation: Isolation
    egress_gbps: float | None
    resctrl: bool


def _checked(kind: type[Model], content: Any, place: str = "") -> Model:
    if not isinstance(content, dict):
        raise ValueError(f"{place}it must be a mapping of {', '.join(kind.model_fields)}")
    try:
        return kind.model_validate(content)
    except ValidationError as error:
        problem = first_problem(error)
        if error.errors()[0]["type"] == "extra_forbidden":
            is_own = len(error.errors()[0]["loc"]) == 1 and kind.model_fields
            keys = f"; choose {', '.join(kind.model_fields)}" if is_own else ""
            problem = problem.replace(
                "Extra inputs are not permitted", f"there is no such key{keys}"
            )
        # Users count from 1.
        where, colon, what = problem.partition(":")
        problem = re.sub(r"\.(\d+)", lambda n: f".{int(n[1]) + 1}", where) + colon + what
        raise ValueError(place + problem.replace("a valid tuple", "a list")) from None


def _load(kind: type[Options], given: Any) -> Load | None:
    if given in ("none", None, False) or (not given and kind.usual_load == "none"):
        return None
    usual = kind.usual_load if isinstance(kind.usual_load, dict) else {}
    if not isinstance(given, dict):
        raise ValueError("load: it must be `none`, or a mapping such as {size: 256}")
    if given.get("rate") and given.get("flood"):
        raise ValueError("load: it has either a rate or `flood`")
    if kind.load_kind is KvLoad and "ports" in given:
        raise ValueError("load: kv has its own ports")
    return _checked(kind.load_kind, usual | given, "load: ")


def _tenant(content: Any, number: int, folder: Path) -> Tenant:
    given = _checked(_Tenant, content)
    path = os.path.expanduser(given.app)  # noqa: PTH111, since pathlib raises for an unknown user
    source = folder / path if given.app.endswith(".c") else None
    if not source and given.app not in APPS:
        raise ValueError(f"there is no app {given.app!r}; choose {', '.join(APPS)} or a C file")
    kind = Own if source else APPS[given.app]
    stem = re.sub(r"[^\w-]", "-", Path(given.app).stem, flags=re.ASCII)[:20]
    name = f"{stem}-{number}" if given.name is None else given.name
    if not isinstance(name, str):
        raise ValueError("YAML reads its name as a number or a truth value, so put it in quotes")
    if not re.fullmatch(r"[\w-]{1,24}", name, re.ASCII):
        raise ValueError("a name is at most 24 ASCII letters, digits, - and _")
    options = _checked(kind, given.options, "options: ")
    if options.classes_used > len(given.classes):
        raise ValueError(f"its rules need {options.classes_used} `classes`")
    return Tenant(
        name=name,
        app=given.app,
        source=source,
        weight=given.weight,
        cores=given.cores,
        mac=given.mac or f"02:6e:74:00:00:{number:02x}",
        memory_bytes=given.memory or kind.usual_memory_bytes,
        classes=given.classes,
        options=options,
        load=_load(kind, given.load),
    )


def parse_tenancy(content: Any, folder: Path = Path()) -> Tenancy:
    """Raises ValueError. C files are looked for from `folder`."""
    given, tenants = _checked(_File, content), []
    for number, entry in enumerate(given.tenants, 1):
        try:
            tenants.append(_tenant(entry, number, folder))
        except ValueError as error:
            name = entry.get("name", number) if isinstance(entry, dict) else number
            raise ValueError(f"tenant {str(name)[:40]}: {error}") from None
    for what in ("name", "mac"):
        value, count = Counter(getattr(one, what) for one in tenants).most_common(1)[0]
        if count > 1:
            raise ValueError(f"{count} tenants have the {what} {value}")
    if given.resctrl and not (given.isolation.cache and given.isolation.memory):
        raise ValueError("resctrl needs the isolation of `cache` and of `memory`")
    return Tenancy(tuple(tenants), given.isolation, given.egress_gbps, given.resctrl)


def read_tenancy(path: Path) -> Tenancy:
    try:
        return parse_tenancy(read_yaml(path), path.parent)
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None
