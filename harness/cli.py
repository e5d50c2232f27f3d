"""The `nictune` command."""

import io
import sys
from importlib import import_module
from typing import Annotated

import typer
from typer import Option

from nictune.harness.errors import EXIT_INTERRUPTED, InputError, exit_on_error
from nictune.harness.start_up import shorten_start_up

# Each one's module in harness/commands, and its function or its group of commands there.
COMMANDS = {
    "tune": ("tuning", "tune"),
    "doctor": ("doctor", "doctor"),
    "import": ("importing", "import_files"),
    "fit": ("tuning", "fit"),
    "predict": ("tuning", "predict"),
    "plan": ("plan", "plan"),
    "report": ("tuning", "report"),
    "compare": ("compare", "compare"),
    "pcie": ("pcie", "pcie"),
    "run": ("run", "run"),
    "sdk": ("run", "sdk"),
    "bench": ("bench", "bench"),
    "flow": ("flow", "commands"),
    "pool": ("pool", "commands"),
}


def _root(
    context: typer.Context,
    show_version: Annotated[bool, Option("--version", help="Print the version.")] = False,
) -> None:
    if show_version:
        from importlib.metadata import version

        print(f"nictune {version('nictune')}")
    elif context.invoked_subcommand is None:
        print(context.get_help())


def app_for(word: str) -> typer.Typer:
    """With only the command that the first word names, if any, since loading all takes long."""
    app = typer.Typer(
        help="Measure a SmartNIC, fit models, derive the runtime's settings and check them.",
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    app.callback(invoke_without_command=True)(_root)
    for name in [word] if word in COMMANDS else COMMANDS:
        module, member = COMMANDS[name]
        found = getattr(import_module(f"nictune.harness.commands.{module}"), member)
        if isinstance(found, typer.Typer):
            app.add_typer(found, name=name)
        else:
            app.command(name)(found)
    return app


def main() -> None:
    shorten_start_up()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    with exit_on_error():
        try:
            app = app_for("".join(sys.argv[1:2]))
            status = app(prog_name="nictune", standalone_mode=False)
        except typer.TyperException as error:
            raise InputError(error.format_message()) from None
        if status == EXIT_INTERRUPTED:
            raise KeyboardInterrupt
    sys.exit(status)


if __name__ == "__main__":
    main()
