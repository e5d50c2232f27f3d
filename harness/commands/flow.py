"""`nictune flow check`, `build` and `explore`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from nictune.harness.commands.output import AsJson, CardName, Install, print_json, print_table
from nictune.harness.errors import InputError
from nictune.harness.files import write_atomically

if TYPE_CHECKING:
    from nictune.harness.flow.describe import View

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
