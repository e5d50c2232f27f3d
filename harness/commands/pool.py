"""`nictune pool`."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option, Typer

from nictune.harness.apps.options import POOLED, Options
from nictune.harness.commands.output import (
    AsJson,
    Install,
    print_json,
    print_records,
    print_table,
    with_options,
)
from nictune.harness.errors import InputError, printable, say

if TYPE_CHECKING:
    from nictune.harness.pool.folder import PoolFolder

commands = Typer(
    help="Run apps at a target rate on a pool of cards.",
    rich_markup_mode=None,
    no_args_is_help=True,
)

Pool = Annotated[
    Path | None,
    Option("--pool", metavar="DIR", help="Its folder. [default: ~/.local/state/nictune/pool]"),
]
Target = Annotated[str, Option(metavar="RATE", help="Such as 10Gbps or 500Mbps.")]
AppName = Annotated[str, Argument(metavar="APP", help="Its name in the pool.")]


def _folder(pool: Path | None) -> "PoolFolder":
    from nictune.harness.pool.folder import PoolFolder

    return PoolFolder.at(pool)


def _ask(pool: Path | None, kind: str, **members: Any) -> Any:
    from nictune.harness.pool.client import ask

    return ask(_folder(pool), kind, **members)


def _gbps(target: str) -> float:
    from nictune.harness.pool.rates import parse_gbps

    try:
        return parse_gbps(target)
    except ValueError as error:
        raise InputError(f"--target {target!r}: {error}") from None


def _on_cards(counts: dict[str, int]) -> str:
    return ", ".join(f"{count} on {card}" for card, count in counts.items()) or "none"


def _print_app(app: dict[str, Any]) -> None:
    achieved = "" if app["achieved_gbps"] is None else f", achieved {app['achieved_gbps']:.3g}"
    listening = f", on {app['listening']}" if app["listening"] else ""
    ended = "; its capture has ended" * app["is_over"]
    print(f"{app['name']}: target {app['target_gbps']:g} Gbit/s{achieved}{listening}{ended}")
    for stage in app["stages"]:
        cards = Counter(replica["card"] for replica in stage["replicas"])
        engine = f", {stage['engine']}" if stage["engine"] else ""
        print(f"  {stage['name']} ({stage['ns']:.0f} ns a packet{engine}): {_on_cards(cards)}")
    if fetches := app.get("fetches"):
        ways = (f"{count} {way.replace('_', '-')}" for way, count in fetches.items())
        print(f"  fetches of states: {', '.join(ways)}")
    if lost := app["counts"].get("lost"):
        print(f"  failures have lost {lost} packets")
    if unsent := app["counts"].get("unsent_bytes"):
        print(f"  it could not take in {unsent / 1e6:.1f} MB of its traffic")
    for problem in app["problems"]:
        print(printable(f"  problem: {problem}"))


def _engine(name: str, use: dict[str, Any]) -> str:
    return f"{name} {use['used']:.3g}" + (f" of {use['of']:.3g}" if use["of"] else "")


def _print_status(found: dict[str, Any]) -> None:
    rows = [
        (
            card["name"],
            "up" if card["is_up"] else "down",
            f"{card['cores']['used']} of {card['cores']['of']}",
            f"{card['link']:.0%}",
            ", ".join(_engine(name, use) for name, use in card["engines"].items()),
        )
        for card in found["cards"]
    ]
    entry = found["entry"]
    rows.append((entry["name"], "up" if entry["is_up"] else "down", "", f"{entry['use']:.0%}", ""))
    source = found["source"] + ", shared cores" * found["shared_cores"]
    print_table((f"node ({source})", "state", "cores", "traffic", "engines (Gbit/s)"), rows)
    for app in found["apps"]:
        _print_app(app)


@commands.command()
def up(
    file: Annotated[
        Path | None, Argument(help="The pool's cards. Without it, three on this computer.")
    ] = None,
    pool: Pool = None,
    install: Install = False,
    as_json: AsJson = False,
) -> None:
    """Start the agents and the controller, or again those that have ended."""
    from nictune.harness.pool.operations import bring_up

    bring_up(_folder(pool), file, install)
    status(pool, as_json)


def submit(
    app: Annotated[str, Argument(metavar="APP", help="One of docs/pipelines.md, or FILE.c.")],
    target: Target,
    name: Annotated[str | None, Option(help="Its name in the pool. [default: APP]")] = None,
    pool: Pool = None,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Profile an app, and place it for a target. Without other traffic, it gets a built-in load."""
    from nictune.harness.pool import operations

    found = operations.submit(_folder(pool), app, name, _gbps(target), Options(**options))
    (print_json if as_json else _print_app)(found)


with_options(submit, Options, POOLED)
commands.command()(submit)


@commands.command()
def scale(app: AppName, target: Target, pool: Pool = None, as_json: AsJson = False) -> None:
    """Give a running app a new target."""
    (print_json if as_json else _print_app)(_ask(pool, "scale", name=app, gbps=_gbps(target)))


@commands.command()
def status(pool: Pool = None, as_json: AsJson = False) -> None:
    """Show the placement, the use of each resource, and what each app achieves."""
    (print_json if as_json else _print_status)(_ask(pool, "status"))


@commands.command()
def state(
    app: AppName,
    totals: Annotated[bool, Option("--totals", help="Only what it computes over them.")] = False,
    pool: Pool = None,
    as_json: AsJson = False,
) -> None:
    """List an app's states from all cards."""
    found = _ask(pool, "states", name=app, lists=not totals)
    if as_json:
        print_json(found)
    else:
        print_records(
            [{"stage": stage, "totals": own} for stage, own in found.items()] if totals else found
        )


@commands.command()
def remove(app: AppName, pool: Pool = None) -> None:
    """Stop an app. Its states are gone with it."""
    _ask(pool, "remove", name=app)


@commands.command()
def down(pool: Pool = None) -> None:
    """Stop the apps, the agents and the controller."""
    if not _folder(pool).is_up:
        say(f"No pool is up in {_folder(pool).path}")
    elif lost := _ask(pool, "down"):
        say(f"No answer from {', '.join(lost)}. Whatever still runs there ends with its lease.")


def _print_choice(title: str, choice: dict[str, Any] | None) -> None:
    if not choice:
        print(f"{title}: finds no room")
        return
    cards = ", ".join(f"{count} {kind}" for kind, count in choice["cards"].items())
    traffic = f"{choice['inflow_gbps']:.4g} Gbit/s enter cards"
    print(f"{title}: {cards}; price {choice['price']:g}; {traffic}")


@commands.command()
def plan(
    file: Annotated[Path, Argument(help="Kinds of cards, and apps with their targets.")],
    seconds: Annotated[float, Option(min=0, max=3600, help="The MILP's time limit.")] = 10,
    as_json: AsJson = False,
) -> None:
    """Say which cards these apps need, without running anything."""
    from nictune.harness.pool.capacity import plan_capacity

    found = plan_capacity(file, seconds)
    if as_json:
        print_json(found)
        return
    _print_choice(f"Needed ({found['method']})", found)
    _print_choice("The paper's heuristic", found["heuristic"])
    stages = (
        (a["name"], name, _on_cards(own))
        for a in found["apps"]
        for name, own in a["stages"].items()
    )
    print_table(("app", "stage", "replicas"), stages)
    print(f"The rates are from: {', '.join(found['sources']) or 'the file alone'}")
