"""What the packet apps share: a capture in and out, or else a load of frames."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from nictune.harness.apps.app import LOAD, ActorApp, check_new_file
from nictune.harness.apps.options import Options
from nictune.harness.errors import InputError, say
from nictune.harness.jobs import Outcome, Task
from nictune.harness.testbed import Testbed
from nictune.harness.testbeds.choice import Choice

FRAME_BYTES = 1024
FLAWS = {
    "malformed": "with malformed headers",
    "cut_short": "that the capture's snap length cut too short",
}


class PacketApp(ActorApp):
    own_options: tuple[str, ...]
    # By the client's metric: frames that were dropped for a reason that the user may not expect.
    surprises: Mapping[str, str]
    fate = "dropped"
    frame_bytes = FRAME_BYTES

    def __init__(self, options: Options):
        super().__init__(options)
        always = ("host_only", "threads", *self.own_options)
        if options.pcap_in:
            options.allow_only(f"{self.title} --pcap-in", "pcap_in", "pcap_out", *always)
        elif options.pcap_out:
            raise InputError("--pcap-out needs --pcap-in")
        elif options.listen and "listen" in always:
            options.allow_only(f"{self.title} --listen", *always)
        else:
            options.allow_only(self.title, *LOAD, *always)

    def _paths(self) -> dict[str, Path]:
        given = {"pcap_in": self.options.pcap_in, "pcap_out": self.options.pcap_out}
        return {name: path for name, path in given.items() if path}

    def check(self, choice: Choice) -> None:
        source, output = self.options.pcap_in, self.options.pcap_out
        if choice.is_inventory and not all(path.is_absolute() for path in self._paths().values()):
            raise InputError("--pcap-in and --pcap-out are on the client, so give whole paths")
        if source and not (choice.is_inventory or choice.is_here):
            raise InputError(f"no file reaches {choice.name}'s guest, so it has no --pcap-in")
        if choice.is_here and source and not source.is_file():
            raise InputError(f"{source} is not a file")
        if choice.is_here and output:
            check_new_file(output, self.title)

    def threads(self, testbed: Testbed) -> int:
        """A capture takes one queue, which keeps its order."""
        return 1 if self.options.pcap_in and not self.options.threads else super().threads(testbed)

    def parameters(self) -> Task:
        """Those that depend neither on the testbed nor on the traffic."""
        return {}

    def task(self, testbed: Testbed) -> Task:
        own = self.scheduling(testbed) | self.parameters()
        if not self.options.pcap_in:
            return {**own, "size": self.frame_bytes, **self.load(testbed)}
        paths = {name: str(path.absolute()) for name, path in self._paths().items()}
        # A capture takes as long as it takes. The client still gives up when nothing comes back.
        return {**own, **paths, "queues": 1, "timeout_s": 0}

    def summary(self, outcome: Outcome) -> dict[str, Any]:
        if flaw := outcome.notes.get("client", {}).get("bad_capture"):
            raise InputError(f"{self.options.pcap_in}: {flaw}")
        counts = outcome.metrics["client"]
        for name, reason in {**FLAWS, **self.surprises}.items():
            if count := int(counts.get(name, 0)):
                say(f"nictune: {self.fate} {count} {'frame' if count == 1 else 'frames'} {reason}")
        return {}
