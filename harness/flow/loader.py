"""Runs a user's Python file for the flow that it defines."""

import linecache
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from types import ModuleType

from nictune.harness.errors import InputError
from nictune.harness.files import read_text
from nictune.harness.flow.language import Flow
from nictune.harness.flow.places import FlowError, Place

MAX_SOURCE_BYTES = 2**20


@contextmanager
def _importing_from(folder: Path) -> Iterator[None]:
    """Its modules build flows as they are imported, so each load gets new ones."""
    known, writes_none = set(sys.modules), sys.dont_write_bytecode
    sys.path.insert(0, str(folder))
    sys.path_importer_cache.pop(str(folder), None)
    sys.dont_write_bytecode = True
    linecache.clearcache()
    try:
        yield
    finally:
        sys.dont_write_bytecode = writes_none
        sys.path.remove(str(folder))
        for name in set(sys.modules) - known:
            if _is_from(sys.modules[name], name, folder):
                del sys.modules[name]


def _is_from(module: object, name: str, folder: Path) -> bool:
    top = name.partition(".")[0]
    file = Path(getattr(module, "__file__", None) or "/")
    return file == folder / f"{top}.py" or file.is_relative_to(folder / top)


def _mistake(error: BaseException, path: Path) -> FlowError:
    if isinstance(error, SyntaxError):
        return FlowError(Place(error.filename or str(path), error.lineno or 1), error.msg)
    frames = traceback.extract_tb(error.__traceback__)
    own = [one for one in frames if Path(one.filename).parent == path.parent]
    place = Place(own[-1].filename, own[-1].lineno or 1) if own else Place(str(path), 1)
    return FlowError(place, f"{type(error).__name__}: {error}")


def load_flow(path: Path) -> Flow:
    """What the file prints goes to standard error."""
    source, whole = read_text(path), path.absolute()
    if len(source) > MAX_SOURCE_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_SOURCE_BYTES >> 20} MiB")
    module = ModuleType("__flow__")
    module.__file__, names = str(whole), vars(module)
    with _importing_from(whole.parent), redirect_stdout(sys.stderr):
        sys.modules[module.__name__] = module  # where dataclasses look for it
        try:
            exec(compile(source, str(whole), "exec", dont_inherit=True), names)
        except InputError:
            raise
        except (Exception, SystemExit) as error:
            raise _mistake(error, whole) from None
    if not isinstance(flow := names.get("flow"), Flow):
        raise InputError(f"{path} defines no flow; it needs: flow = Flow()")
    return flow
