"""`nictune pcie`."""

from typing import Annotated

from typer import Option

from nictune.harness.commands.output import AsJson, print_json, print_table
from nictune.harness.errors import InputError


def pcie(
    gen: Annotated[int, Option(help="The link's generation, 1 to 5.")],
    lanes: Annotated[int, Option(help="Its width.")],
    size: Annotated[list[int], Option(min=1, max=2**40, help="In bytes. May be repeated.")],
    mps: Annotated[int, Option(help="MaxPayload, in bytes.")] = 256,
    mrrs: Annotated[int, Option(help="MaxReadReq, in bytes.")] = 512,
    soc_mps: Annotated[
        int | None,
        Option(min=1, help="An off-path card's MaxPayload to its soc: adds packet counts."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Work out what a PCIe link can carry. This is a formula, not a measurement."""
    from nictune.models import pcie as model
    from nictune.models.table import PATHS

    try:
        link = model.Link(gen, lanes, mps, mrrs)
    except ValueError as error:
        raise InputError(str(error)) from None
    rows = [
        {"size": one, "packet_gbps": round(link.packet_gbps, 2)}
        | {"write_gbps": round(float(link.write_gbps(one)), 2)}
        | {"read_gbps": round(float(link.read_gbps(one)), 2)}
        | {f"packets_{p}": model.path_packets(p, one, mps, soc_mps) for p in PATHS[:3] if soc_mps}
        for one in size
    ]
    if as_json:
        print_json(rows)
    else:
        print_table(list(rows[0]), ([str(cell) for cell in row.values()] for row in rows))
