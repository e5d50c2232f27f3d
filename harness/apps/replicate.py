"""File replication, to one client or a chain of backups."""

from pathlib import Path
from typing import Any

from nictune.harness import workloads
from nictune.harness.apps.app import App, check_new_file
from nictune.harness.apps.options import Options
from nictune.harness.case_studies.replicate import MIX, Chain
from nictune.harness.errors import InputError
from nictune.harness.jobs import Task
from nictune.harness.testbed import Testbed
from nictune.harness.testbeds.choice import Choice

ALWAYS = ("compress", "backups", "alternative", "busy_host")


class Replicate(App):
    name = "replicate"

    def __init__(self, options: Options):
        super().__init__(options)
        self.chain = None
        if options.backups:
            flags = {"compress": options.compress, "busy_host": options.busy_host}
            alternative = (options.alternative or MIX).lower()
            self.chain = Chain(alternative, options.writers or 1, options.backups, **flags)
        elif options.alternative or options.writers or options.busy_host:
            raise InputError("--alternative, --writers and --busy-host need --backups")
        if options.input:
            options.allow_only("replicate --input", "input", "output", *ALWAYS)
        else:
            options.allow_only("replicate without --input", "seconds", "writers", *ALWAYS)

    @property
    def needs_soc(self) -> bool:
        return not self.chain

    def _copies(self) -> list[Path]:
        """Backups may share a file system, so each adds its number to the name."""
        output, backups = self.options.output, self.options.backups or 0
        return [Path(f"{output}.{n + 1}") for n in range(backups)] or [output] if output else []

    def check(self, choice: Choice) -> None:
        source, output = self.options.input, self.options.output
        if choice.is_inventory and any(p and not p.is_absolute() for p in (source, output)):
            raise InputError(
                "--input is on the host and --output on the client, so give whole paths"
            )
        if choice.is_here and source and not source.is_file():
            raise InputError(f"{source} is not a file")
        for copy in self._copies() if choice.is_here else []:
            check_new_file(copy, self.name)

    def task(self, testbed: Testbed) -> Task:
        options = self.options
        files = {"input": options.input, "output": options.output}
        more: dict[str, Any] = {name: str(p.absolute()) for name, p in files.items() if p}
        if options.input:
            # A file takes as long as it takes. The sink still gives up when nothing arrives.
            more["timeout_s"] = 0
        alone = workloads.REPLICATE_DEFLATE if options.compress else workloads.REPLICATE_PLAIN
        return (self.chain or alone).task(testbed, self.window_us(testbed), **more)
