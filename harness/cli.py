"""The `nictune` command."""

import io
import sys
from collections.abc import Callable
from importlib.metadata import version
from typing import Annotated

import typer
from typer import Option

from nictune.harness.commands import doctor, flow, logs, plan, pool, run, tuning
from nictune.harness.errors import EXIT_INTERRUPTED, InputError, exit_on_error
from nictune.harness.start_up import shorten_start_up

app = typer.Typer(
    help="Measure a SmartNIC, fit models, derive the runtime's settings and check them.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

COMMANDS: dict[str, Callable[..., None]] = {
    "tune": tuning.tune,
    "doctor": doctor.doctor,
    "import": logs.import_files,
    "fit": tuning.fit,
    "predict": tuning.predict,
    "plan": plan.plan,
    "report": tuning.report,
    "compare": logs.compare,
    "pcie": logs.pcie,
    "run": run.run,
    "sdk": run.sdk,
}
for name, command in COMMANDS.items():
    app.command(name)(command)
app.add_typer(flow.commands, name="flow")
app.add_typer(pool.commands, name="pool")


@app.callback(invoke_without_command=True)
def _root(
    context: typer.Context,
    show_version: Annotated[bool, Option("--version", help="Print the version.")] = False,
) -> None:
    if show_version:
        print(f"nictune {version('nictune')}")
    elif context.invoked_subcommand is None:
        print(context.get_help())


def main() -> None:
    shorten_start_up()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    with exit_on_error():
        try:
            status = app(prog_name="nictune", standalone_mode=False)
        except typer.TyperException as error:
            raise InputError(error.format_message()) from None
        if status == EXIT_INTERRUPTED:
            raise KeyboardInterrupt
    sys.exit(status)


if __name__ == "__main__":
    main()
