"""`nictune run` and `nictune sdk`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from nictune.harness import folder
from nictune.harness.apps.options import Options
from nictune.harness.commands.output import (
    AsJson,
    Install,
    print_json,
    print_records,
    print_table,
    with_options,
)
from nictune.harness.commands.tenants import print_tenants
from nictune.harness.errors import InputError

if TYPE_CHECKING:
    from nictune.models.verification import Verification


def _print_metrics(result: dict[str, Any]) -> None:
    rows = (
        (node, metric, f"{value:.10g}" if value % 1 == 0 else f"{value:.4g}")
        for node, own in result["metrics"].items()
        for metric, value in own.items()
    )
    print_table(
        ("node", "metric", f"value ({result['source']}, {result['settings']} settings)"), rows
    )


def _print_tuned(out: Path, verification: "Verification", as_json: bool) -> None:
    if as_json:
        print_json(verification.model_dump(mode="json"))
        return
    for check in verification.checks:
        print(f"{check.describe()} [{verification.source}]")
    print(f"The settings are {out / folder.TUNING}, and the report is {out / folder.REPORT}")


def run(
    name: Annotated[
        str | None,
        Argument(
            metavar="APP",
            help="kv, rkv, txn, analytics, firewall, ipsec, replicate, rkvs, a pipeline such as "
            "flow-monitor, FILE.c or FILE.py.",
        ),
    ] = None,
    tenants: Annotated[
        Path | None, Option(metavar="FILE", help="In place of APP: tenants that share the card.")
    ] = None,
    testbed: Annotated[
        str, Option(help="local, softroce, sim:CARD or an inventory's file.")
    ] = "local",
    card: Annotated[
        str | None,
        Option(metavar="HOST", help="In a rack: the card's host. rkv and txn take three: A,B,C."),
    ] = None,
    install: Install = False,
    tuning: Annotated[Path | None, Option(help="A tuning.json. Without one, the defaults.")] = None,
    force: Annotated[bool, Option("--force", help="Use a tuning from other hardware.")] = False,
    tune: Annotated[
        Path | None,
        Option(metavar="DIR", help="Refine the tuning against this app, into a new run's folder."),
    ] = None,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Run an offloaded app. Unless it is given clients or a file, it runs under a built-in load."""
    from nictune.harness.apps.catalog import make_app
    from nictune.harness.apps.run import Request, run_app
    from nictune.harness.testbeds.choice import choose_each

    choices, request = choose_each(testbed, card), Request(tuning, force, install)
    if tenants:
        from nictune.harness.tenants.run import run_tenants

        if name or tune:
            raise InputError("--tenants takes no APP and no --tune: its file names the apps")
        found = run_tenants(tenants.expanduser(), Options(**options), choices, request)
        (print_json if as_json else print_tenants)(found)
        return
    if not name:
        raise InputError("name an APP, or give --tenants FILE")
    app = make_app(name, Options(**options))
    if tune:
        from nictune.harness.apps.tune import tune_app

        _print_tuned(tune, tune_app(app, choices, request, tune.expanduser()), as_json)
    elif result := run_app(app, choices, request):
        if (records := app.listing()) is None:
            (print_json if as_json else _print_metrics)(result)
        else:
            (print_json if as_json else print_records)(records)


with_options(run, Options)


def sdk() -> None:
    """Build the runtime, and print the folder for PKG_CONFIG_PATH that has nictune.pc."""
    from nictune.harness.building import build_here
    from nictune.harness.testbeds.local import builds_dir

    print(build_here(builds_dir()).parent / "lib" / "pkgconfig")
