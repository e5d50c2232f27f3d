"""Failures that a user can act on, each with its exit status."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError

EXIT_INTERRUPTED = 130


class NictuneError(Exception):
    """A run or a check failed."""

    exit_status = 1


class InputError(NictuneError):
    """A file, name or option is wrong."""

    exit_status = 2


def first_problem(error: "ValidationError") -> str:
    """One line for pydantic's many."""
    problem = error.errors()[0]
    place = ".".join(str(part) for part in problem["loc"])
    message = problem["msg"].removeprefix("Value error, ")
    return f"{place}: {message}" if place else message


def printable(text: str) -> str:
    """Without any control character that a file could have put there."""
    return "".join(c if c.isprintable() else " " for c in text)


def say(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


@contextmanager
def exit_on_error(quiet_interrupt: bool = False) -> Iterator[None]:
    """Turn expected failures into one line and an exit status."""
    try:
        yield
    except NictuneError as error:
        say(f"nictune: {error}")
        raise SystemExit(error.exit_status) from None
    except OSError as error:
        say(
            f"nictune: {error.filename}: {error.strerror}"
            if error.filename
            else f"nictune: {error}"
        )
        raise SystemExit(NictuneError.exit_status) from None
    except KeyboardInterrupt:
        if not quiet_interrupt:
            say("nictune: interrupted")
        raise SystemExit(EXIT_INTERRUPTED) from None
