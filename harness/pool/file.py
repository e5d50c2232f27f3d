"""The file that describes a pool. docs/pool.md has its keys."""

import math
import os
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, BeforeValidator, Field, StringConstraints, ValidationError

from nictune.harness import folder
from nictune.harness.description import Description
from nictune.harness.errors import InputError, first_problem
from nictune.harness.files import read_document
from nictune.harness.pool.rates import parse_gbps
from nictune.harness.pool.state import CardState, Settings
from nictune.harness.tenants.values import Entry
from nictune.harness.yaml_file import read_yaml
from nictune.models.values import Number

MAX_CARDS = 31  # POOL_MAX_CARDS
MAX_CORES = 32
RATED_BYTES = 1500  # the size at which a tuning run's engines are read

Model = TypeVar("Model", bound=BaseModel)
Engine = Literal["regex", "deflate", "inflate", "aes_gcm", "aes_ctr_sha1", "sha256"]
Gbps = Annotated[float, BeforeValidator(parse_gbps)]
Name = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,39}$")]


def _with_rates(engines: Any) -> Any:
    if isinstance(engines, str):
        engines = engines.replace(",", " ").split()
    if isinstance(engines, list) and all(isinstance(name, str) for name in engines):
        return dict.fromkeys(engines)
    return engines


def beside(path: Path, file: Path) -> Path:
    return file.parent / os.path.expanduser(path)  # noqa: PTH111 - it leaves an unknown ~user


class CardEntry(Entry):
    """What it states overrides what its tuning run found."""

    tuned: Path | None = None
    cores: Annotated[int, Number, Field(ge=2, le=MAX_CORES)] | None = None
    link: Gbps | None = None
    engines: Annotated[dict[Engine, Gbps | None], BeforeValidator(_with_rates)] | None = None

    def capacities(self, name: str, file: Path) -> CardState:
        found = _measured(beside(self.tuned, file)) if self.tuned else {}
        engines = found.get("engines", {})
        if self.engines is not None:
            engines = {one: gbps or engines.get(one) for one, gbps in self.engines.items()}
        if (cores := self.cores or found.get("cores", 0)) < 2:
            raise InputError(f"{file}: {name} needs `cores`, or a `tuned` folder of a soc with two")
        return CardState(
            name=name,
            cores=cores,
            gbps=self.link or found.get("gbps"),
            engines=engines,
            tuned_on=found.get("fingerprint"),
            tuned_source=found.get("source"),
        )


def _measured(run: Path) -> dict[str, Any]:
    from nictune.models.fit import Models
    from nictune.models.pool.capacities import engines_gbps, link_gbps

    description = read_document(run / folder.TESTBED, Description)
    models = read_document(run / folder.MODELS, Models)
    return {
        "cores": len(description.nodes.get("soc", {}).get("cpus", [])),
        "gbps": link_gbps(models),
        "engines": {n: g for n, g in engines_gbps(models, RATED_BYTES).items() if math.isfinite(g)},
        "fingerprint": description.fingerprint,
        "source": description.source,
    }


class PoolFile(Settings):
    testbed: str = "local"
    cards: dict[Name, CardEntry] = Field(min_length=1, max_length=MAX_CARDS)


# Each engine outlives the loss of any one card.
DEFAULT = PoolFile(
    cards={
        "card1": CardEntry(cores=5, engines={"regex": None, "deflate": None}),
        "card2": CardEntry(cores=5, engines={"aes_gcm": None, "deflate": None}),
        "card3": CardEntry(cores=5, engines={"regex": None, "aes_gcm": None}),
    }
)


def read_file(path: Path, kind: type[Model]) -> Model:
    if not isinstance(content := read_yaml(path), dict):
        raise InputError(f"{path} needs a mapping with `cards`")
    try:
        return kind.model_validate(content)
    except ValidationError as error:
        raise InputError(f"{path}: {first_problem(error)}") from None
