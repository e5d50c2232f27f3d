"""`nictune flow check`, `build` and `explore`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from nictune.harness.commands.output import AsJson, CardName, Install, print_json, print_table
from nictune.harness.errors import InputError
from nictune.harness.files import write_atomically, write_document
from nictune.harness.folder import MAX_SEED, TUNING

if TYPE_CHECKING:
    from nictune.harness.flow.describe import View
    from nictune.harness.flow.explore import Exploration

commands = Typer(help="Check, build and explore a dataflow app.", rich_markup_mode=None)

File = Annotated[Path, Argument(metavar="FILE", help="A Python file that defines `flow`.")]
DesignFile = Annotated[
    Path | None,
    Option(metavar="FILE", help="A design from `explore --out`, in place of the file's."),
]


def _print_view(view: "View") -> None:
    segments = ((s.device, str(s.cores), " ".join(s.elements)) for s in view.segments)
    print_table(("device", "cores", "elements"), segments)
    rows = []
    for edge in view.edges:
        name, queue = f"{edge.source}.{edge.port}".removesuffix(".out"), edge.queue
        kind = "PCIe" if queue and queue.crosses_pcie else "queue"
        own = (kind, queue.steering, queue.size, ", ".join(queue.fields)) if queue else ("",) * 4
        rows.append((f"{name} >> {edge.target}", *own))
    print()
    print_table(("connection", "crosses", "steering", "bytes", "fields"), rows)
    if view.states:
        print()
        states = ((one.name, one.sharing, " ".join(one.elements)) for one in view.states)
        print_table(("state", "is", "used by"), states)
    if view.policy != "off":
        print(f"\nThe cache is {view.policy}.")


@commands.command()
def check(
    file: File,
    design: DesignFile = None,
    draw: Annotated[
        Path | None, Option(metavar="FILE", help="Draw it: .svg, .png, .pdf or .dot.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Print a flow's graph, its placement, and the bytes that cross each queue."""
    from nictune.harness.flow.compiler import compile_file
    from nictune.harness.flow.describe import drawing, view_of

    view = view_of(compile_file(file, design).plan)
    if draw:
        write_atomically(draw, drawing(view, draw))
    if as_json:
        print_json(view.model_dump(mode="json"))
    else:
        _print_view(view)


@commands.command()
def build(
    file: File,
    design: DesignFile = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="For the C and the program. [default: build/NAME]")
    ] = None,
) -> None:
    """Compile a flow to C, and that to a program."""
    from nictune.harness.apps.flow import Generated
    from nictune.harness.flow.compiler import compile_file
    from nictune.harness.flow.emit import FILE_NAME, FIRST_LINE

    compiled, folder = compile_file(file, design), out or Path("build", file.stem)
    source, program = folder / FILE_NAME, folder / "flow"
    is_ours = source.is_file() and source.read_bytes().startswith(FIRST_LINE.encode())
    for path in (path for path in (source, program) if path.exists() and not is_ours):
        raise InputError(f"{path} is not from an earlier build, so choose another --out")
    generated = Generated.of(file, compiled.graph, [compiled.plan])
    built = generated.program()
    folder.mkdir(parents=True, exist_ok=True)
    write_atomically(source, generated.sources[FILE_NAME])
    write_atomically(program, built)
    program.chmod(0o755)
    print(f"The C is {source}, and the program is {program}")


def _print_exploration(found: "Exploration", lists_all: bool) -> None:
    devices = list(found.elements[0].us)
    times = (
        (one.name, f"{one.share:.0%}", *(f"{one.us[d]:.3f}" for d in devices))
        for one in found.elements
    )
    print_table(("element", "requests", *(f"µs on the {device}" for device in devices)), times)
    rows = (
        (
            f"{rank}{'*' * (one.design == found.chosen.design)}",
            f"{one.predicted_mops:.2f}",
            f"{mops:.2f}" if (mops := one.measured_mops or one.audited_mops) else "",
            one.limit,
            one.description,
        )
        for rank, one in enumerate(found.candidates, 1)
        if lists_all or one.measured_mops
    )
    print()
    print_table(
        ("rank", "predicted", f"measured (Mop/s, {found.source})", "likely limit", "design"), rows
    )
    print(f"\n{found.designs_run} designs have run, and {len(found.candidates)} are legal.")
    for line in found.conclusions():
        print(line)


@commands.command()
def explore(
    file: File,
    testbed: Annotated[
        str, Option(help="local, softroce, sim:CARD or an inventory's file.")
    ] = "local",
    card: CardName = None,
    install: Install = False,
    models: Annotated[
        Path | None, Option(metavar="DIR", help="That testbed's tune. [default: results/TESTBED]")
    ] = None,
    force: Annotated[bool, Option("--force", help="Use a tune of other hardware.")] = False,
    host_cores: Annotated[int | None, Option(min=1, help="At most. [default: all]")] = None,
    nic_cores: Annotated[int | None, Option(min=1, help="At most. [default: all]")] = None,
    runs: Annotated[int | None, Option(min=2, help="How many of the first designs to run.")] = None,
    audit: Annotated[bool, Option("--audit", help="Then run them all, and compare.")] = False,
    lists_all: Annotated[bool, Option("--list", help="Print every legal design.")] = False,
    request: Annotated[str | None, Option(metavar="TEXT", help="What the load sends.")] = None,
    size: Annotated[
        int | None, Option(min=64, max=1514, help="Bytes in a frame of the load.")
    ] = None,
    seconds: Annotated[float | None, Option(min=0.001, max=3600, help="Of each run.")] = None,
    seed: Annotated[int, Option(min=0, max=MAX_SEED)] = 1,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Keep the best design, for --design.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Rank a flow's legal designs with a tune's models, run the best few, and choose one."""
    from nictune.harness.apps.app import check_new_file
    from nictune.harness.apps.options import Options
    from nictune.harness.apps.run import Request
    from nictune.harness.flow import explore as search
    from nictune.harness.flow.compiler import compile_file
    from nictune.harness.flow.parts import Device
    from nictune.harness.flow.session import exploring
    from nictune.harness.testbeds.choice import choose

    choice, compiled = choose(testbed, card), compile_file(file)
    if out:
        check_new_file(out, "explore")
    tuned = Request((models or choice.default_folder).expanduser() / TUNING, force, install)
    options = Options(request=request, size=size, seconds=seconds)
    cores = {Device.NIC: nic_cores, Device.CPU: host_cores}
    with exploring(compiled, choice, tuned, options, cores) as (trials, paths):
        found = search.explore(trials, paths, runs, audit, seed)
    if out:
        write_document(out, found.chosen.design)
    if as_json:
        print_json(found.model_dump(mode="json"))
    else:
        _print_exploration(found, lists_all)
