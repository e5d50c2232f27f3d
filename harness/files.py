"""Reading and writing the files of a run."""

import json
import os
import secrets
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from nictune.harness.errors import InputError, first_problem

FORMAT = 1
MAX_FILE_BYTES = 256 * 2**20

Document = TypeVar("Document", bound=BaseModel)


def write_atomically(path: Path, content: str | bytes) -> None:
    """Readers see the old file or the whole new one."""
    partial = path.with_name(f".{path.name}.{secrets.token_hex(4)}")
    try:
        with partial.open("xb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        partial.unlink(missing_ok=True)


def read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            too_large = os.fstat(file.fileno()).st_size > MAX_FILE_BYTES
            content = b"" if too_large else file.read(MAX_FILE_BYTES + 1)
        if too_large or len(content) > MAX_FILE_BYTES:
            raise InputError(f"{path} is over the limit of {MAX_FILE_BYTES >> 20} MiB")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    return content


def read_text(path: Path) -> str:
    """A user's file as UTF-8, with or without a byte-order mark."""
    try:
        return read_bytes(path).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from None


def write_document(path: Path, document: BaseModel) -> None:
    content = {"format": FORMAT, **document.model_dump(mode="json")}
    write_atomically(path, json.dumps(content, indent=1, allow_nan=False) + "\n")


def _without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    members: dict[str, object] = {}
    for name, value in pairs:
        if name in members:
            raise ValueError(f"{name} is given twice")
        members[name] = value
    return members


def _other_format(path: Path, found: int) -> InputError:
    advice = "; upgrade nictune" * (found > FORMAT)
    return InputError(f"{path} has format {found}, and this nictune reads format {FORMAT}{advice}")


def check_is_not_newer(path: Path) -> None:
    """A file that is missing or damaged passes."""
    try:
        found = int(json.loads(read_text(path))["format"])
    except (InputError, ValueError, ArithmeticError, RecursionError, TypeError, KeyError):
        return
    if found > FORMAT:
        raise _other_format(path, found)


def read_document(path: Path, kind: type[Document]) -> Document:
    try:
        content = json.loads(read_text(path), object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}") from None
    found = content.pop("format", None) if isinstance(content, dict) else None
    if type(found) is not int:
        raise InputError(f"{path} has no format number, so it is not one of nictune's files")
    if found != FORMAT:
        raise _other_format(path, found)
    try:
        return kind.model_validate(content)
    except ValidationError as error:
        raise InputError(f"{path}: {first_problem(error)}") from None
