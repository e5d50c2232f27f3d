"""The apps that a pool runs. `nictune run` puts one on a single card."""

import ipaddress
import json
import re
import socket
import weakref
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from nictune.harness.apps.app import check_address
from nictune.harness.apps.capture import PacketApp
from nictune.harness.apps.firewall import Firewall
from nictune.harness.apps.ipsec import Ipsec
from nictune.harness.apps.options import Options
from nictune.harness.apps.own import OwnFiles
from nictune.harness.errors import InputError, NictuneError, say
from nictune.harness.files import read_text
from nictune.harness.jobs import OWN_PROGRAM, Outcome, Task
from nictune.harness.scratch import scratch_folder
from nictune.harness.testbed import Testbed
from nictune.harness.testbeds.choice import Choice

MAX_PEERS = 16  # NT_MAX_PEERS
MAX_PATTERN_BYTES = 2**20
MAX_STATE_MIB = 4096
CUT_SHORT = "that the capture's snap length cut too short, or that have over 9,216 bytes"
REPLICA_NUMBERS = 1024  # each adds its own to a tunnel's SPI


def read_patterns(path: Path) -> bytes:
    """Each with a NUL after it. Spaces at a line's ends are no part of it."""
    lines = (line.strip() for line in re.split(r"\r\n?|\n", read_text(path)))
    patterns = [line for line in lines if line and not line.startswith("#")]
    packed = "".join(f"{pattern}\0" for pattern in patterns).encode()
    if not patterns or packed.count(0) > len(patterns) or len(packed) > MAX_PATTERN_BYTES:
        raise InputError(f"{path} needs a regular expression on each line, and at most 1 MiB")
    return packed


def _numeric(backend: str) -> str:
    """Names are looked up once, since a worker cannot wait for that."""
    check_address("--backend", backend)
    host, _, port = backend.rpartition(":")
    try:
        found = socket.getaddrinfo(host.strip("[]"), port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        raise InputError(f"--backend {backend}: there is no such host") from None
    address = min((ipaddress.ip_address(one[4][0]) for one in found), key=lambda one: one.version)
    return f"[{address}]:{port}" if address.version == 6 else f"{address}:{port}"


class Pipeline(PacketApp):
    name, app = "pipelines", ""
    own_options: tuple[str, ...] = ()
    surprises: Mapping[str, str] = {"cut_short": CUT_SHORT}
    frame_bytes = 1500
    listens_on_client = True
    is_own = False
    lists_states = False  # after a capture, they are its result

    def __init__(self, options: Options):
        self.own_options = (*self.own_options, "memory_mib", *["flows"] * (not options.pcap_in))
        super().__init__(options)
        if (options.memory_mib or 0) > MAX_STATE_MIB:
            raise InputError(f"--memory-mib, for a replica's states, is at most {MAX_STATE_MIB}")
        self.patterns = read_patterns(options.patterns) if options.patterns else b""
        self.peers = [_numeric(backend) for backend in options.backend or ()]
        if len(self.peers) > MAX_PEERS or (self.peers and not options.listen):
            raise InputError(f"--backend needs --listen, and may be given {MAX_PEERS} times")
        self.states_path: Path | None = None

    @property
    def title(self) -> str:
        return self.app

    def files(self) -> Mapping[str, bytes]:
        return {**super().files(), **({"patterns": self.patterns} if self.patterns else {})}

    def parameters(self) -> Task:
        options = self.options
        given = {
            "flows": options.flows,
            "state_mib": options.memory_mib,
            "limit_per_s": options.limit,
        }
        own = {"app": self.app, "pattern_bytes": len(self.patterns), **given}
        own |= {f"peer{number}": address for number, address in enumerate(self.peers)}
        return super().parameters() | {name: value for name, value in own.items() if value}

    def pool_task(self) -> Task:
        given = {"size": self.options.size, "listen": self.options.listen}
        paths = {name: str(path.absolute()) for name, path in self._paths().items()}
        return self.parameters() | paths | {name: value for name, value in given.items() if value}

    def check(self, choice: Choice) -> None:
        super().check(choice)
        if self.lists_states and self.options.pcap_in and choice.is_here:
            held = ExitStack()
            weakref.finalize(self, held.close)
            self.states_path = held.enter_context(scratch_folder()) / "states.jsonl"

    def task(self, testbed: Testbed) -> Task:
        listed = {"states_out": str(self.states_path)} if self.states_path else {}
        return super().task(testbed) | listed | {"lanes": 0}

    def summary(self, outcome: Outcome) -> dict[str, Any]:
        further, counts = super().summary(outcome), outcome.metrics["client"]
        if counts["lost"] or counts["no_room"]:
            raise NictuneError(
                f"{counts['no_room']:.0f} packets found no room for their flows; raise --memory-mib"
                if counts["no_room"]
                else f"{counts['lost']:.0f} packets were lost between the client and the card"
            )
        if self.lists_states and self.options.pcap_in and not self.states_path:
            say("nictune: only a testbed on this computer lists the states; a pool's does too")
        totals = json.loads(outcome.notes["client"].get("totals", "{}"))
        return further | {stage: own for stage, own in totals.items() if not self.is_own}

    def listing(self) -> list[Any] | None:
        if not self.states_path:
            return None
        with self.states_path.open("rb") as pages:
            states = [state for page in pages for state in json.loads(page)]
        return sorted(states, key=json.dumps)


class _Passing(Pipeline):
    """It drops nothing."""

    lists_states = True
    fate = "did not count"


class _Sealing(Pipeline, Ipsec):
    own_options = ("tunnel", "cipher", "patterns")
    surprises: Mapping[str, str] = {**Ipsec.surprises, **Pipeline.surprises}

    def pool_task(self) -> Task:
        if self.options.pcap_in and not self.options.tunnel:
            raise InputError("in a pool, --pcap-in needs --tunnel")
        if self.tunnel and self.tunnel.spi + REPLICA_NUMBERS > 2**32:
            raise InputError(
                f"{self.options.tunnel}: a pool needs the {REPLICA_NUMBERS} SPIs from its spi on"
            )
        return super().pool_task()


class IntrusionDetection(Pipeline):
    app, own_options, lists_states = "intrusion-detection", ("patterns",), True


class IpcompGateway(Pipeline):
    app = "ipcomp-gateway"


class IpsecGateway(_Sealing):
    app = "ipsec-gateway"


class PooledFirewall(Pipeline, Firewall):
    app, own_options = "firewall", Firewall.own_options


class FlowMonitor(_Passing):
    app = "flow-monitor"
    surprises: Mapping[str, str] = {
        "not_ip": "without IP after their VLAN tags, such as ARP or MPLS"
    }


class LoadBalancer(Pipeline):
    app, own_options = "load-balancer", ("listen", "backend")

    def __init__(self, options: Options):
        if options.pcap_in or (options.listen and not options.backend):
            raise InputError(f"{self.app} takes --listen with --backend, or else a built-in load")
        super().__init__(options)


class UsageReporting(_Passing):
    app = "usage-reporting"


class DdosDefence(Pipeline):
    app, own_options = "ddos-defence", ("limit",)


class PacketInspection(_Sealing):
    app = "packet-inspection"


class OwnPipeline(Pipeline):
    """A user's."""

    name, is_own, lists_states = OWN_PROGRAM, True, True
    own_options = ("listen", "backend")

    def __init__(self, path: Path, options: Options):
        self.app, self.own = path.name, OwnFiles(path)
        super().__init__(options)

    def check(self, choice: Choice) -> None:
        super().check(choice)
        self.own.build_for(choice)

    def files(self) -> Mapping[str, bytes]:
        return self.own.for_nodes()

    def listing(self) -> list[Any] | None:
        return super().listing() or None


PIPELINES: dict[str, type[Pipeline]] = {
    kind.app: kind
    for kind in (
        *(IntrusionDetection, IpcompGateway, IpsecGateway, PooledFirewall, FlowMonitor),
        *(LoadBalancer, UsageReporting, DdosDefence, PacketInspection),
    )
}


def pooled_app(name: str, options: Options) -> Pipeline:
    if name in PIPELINES:
        return PIPELINES[name](options)
    if "/" not in name and not name.endswith(".c") and not Path(name).is_file():
        raise InputError(f"a pool has no app {name!r}; choose {', '.join(PIPELINES)} or a C file")
    app = OwnPipeline(Path(name), options)
    if not app.own.is_pipeline:
        raise InputError(f"{name} is no pipeline: it has no NT_PIPELINE")
    return app
