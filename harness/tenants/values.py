"""The kinds of value in a tenants' file."""

import math
import re
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from nictune.models.values import Number

MIB = 2**20
_UNITS = {"k": 1, "m": 2, "g": 3, "t": 4}


class Entry(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


def _size_bytes(text: Any) -> int:
    """MB is a million bytes. MiB, and M alone, are 2^20."""
    found = re.fullmatch(r"(\d{1,12}(?:\.\d{1,6})?)\s*([kmgt])(i?b?)", str(text).strip().lower())
    if not found:
        raise ValueError("it must be a size with its unit, such as 16 MiB")
    unit = (1000 if found[3] == "b" else 1024) ** _UNITS[found[2]]
    if (size := float(found[1]) * int(unit)) < 10**6:
        raise ValueError("it must be at least 1 MiB")
    return math.ceil(size / MIB) * MIB


def one_or_several(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


Weight = Annotated[int, Number, Field(ge=1, le=100)]
Percent = Annotated[int, Number, Field(ge=0, le=100)]
Port = Annotated[int, Number, Field(ge=0, le=65535)]
FrameBytes = Annotated[int, Number, Field(ge=64, le=1514)]
SizeBytes = Annotated[int, BeforeValidator(_size_bytes)]
