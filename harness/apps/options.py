"""The options of `nictune run` that belong to the apps."""

from dataclasses import dataclass, fields
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from nictune.harness.errors import InputError
from nictune.harness.testbed import MAX_WORKERS


class Scheduler(StrEnum):
    HYBRID = "hybrid"
    FCFS = "fcfs"
    DRR = "drr"


class Migration(StrEnum):
    LIVE = "live"
    STOP_AND_COPY = "stop-and-copy"


class Cipher(StrEnum):
    AES_GCM = "aes-gcm"
    AES_CTR_SHA1 = "aes-ctr-sha1"


# Those that `nictune pool submit` takes.
POOLED = (
    *("size", "flows", "pcap_in", "pcap_out", "listen", "backend"),
    *("rules", "tunnel", "cipher", "patterns", "limit", "memory_mib"),
)


def _flag(name: str, words: str) -> Any:
    return Option(f"--{name}", help=words)


@dataclass(frozen=True)
class Options:
    """One that the command line did not give is None, or False."""

    seconds: Annotated[
        float | None,
        Option(
            min=0.001,
            max=3600,
            help="Length of the built-in load: by default 2, or less in a simulation.",
        ),
    ] = None
    rate: Annotated[
        int | None, Option(min=1, max=30_000_000, help="Requests a second, in an open loop.")
    ] = None
    size: Annotated[
        int | None, Option(min=64, max=1514, help="Bytes in a frame of the built-in load.")
    ] = None
    listen: Annotated[
        str | None, Option(metavar="HOST:PORT", help="Serve TCP clients until stopped.")
    ] = None

    host_only: Annotated[bool, _flag("host-only", "The baseline: all actors on the host.")] = False
    threads: Annotated[int | None, Option(min=1, max=MAX_WORKERS, help="Workers on each side.")] = (
        None
    )
    scheduler: Annotated[Scheduler | None, Option(help="[default: hybrid]")] = None
    migration: Annotated[Migration | None, Option(help="[default: live]")] = None
    static: Annotated[bool, _flag("static", "Every actor stays where it starts.")] = False

    request: Annotated[
        str | None, Option(metavar="TEXT", help="Your app: what the built-in load sends.")
    ] = None
    design: Annotated[
        Path | None, Option(metavar="FILE", help="A flow: a design from `flow explore --out`.")
    ] = None
    feed: Annotated[
        Path | None, Option(metavar="FILE", help="A flow: serve programs that open this file.")
    ] = None
    memory_mib: Annotated[
        int | None,
        Option(min=4, max=16384, help="kv: the store's size. Others: see their pages."),
    ] = None
    data: Annotated[
        Path | None, Option(metavar="DIR", help="rkv, txn: their files. [default: APP-data]")
    ] = None
    no_sync: Annotated[
        bool, _flag("no-sync", "rkv, txn: answer before the disks have the write.")
    ] = False

    pattern: Annotated[
        str | None, Option(metavar="REGEX", help="analytics: the tuples to keep.")
    ] = None
    top: Annotated[int | None, Option(min=1, max=100, help="analytics: keys to rank.")] = None
    window_ms: Annotated[
        int | None, Option(min=1, max=86_400_000, help="analytics: the sliding window.")
    ] = None

    pcap_in: Annotated[Path | None, Option(help="Packet apps: a capture to send.")] = None
    pcap_out: Annotated[Path | None, Option(help="What comes back, as a new capture.")] = None
    rules: Annotated[Path | None, Option(help="firewall: a file of rules.")] = None
    tunnel: Annotated[Path | None, Option(help="ipsec: a file with its addresses and keys.")] = None
    cipher: Annotated[Cipher | None, Option(help="ipsec: [default: aes-gcm]")] = None
    decrypt: Annotated[bool, _flag("decrypt", "ipsec: take packets out of the tunnel.")] = False
    patterns: Annotated[
        Path | None, Option(help="Apps that inspect: a file of regular expressions.")
    ] = None
    limit: Annotated[
        int | None, Option(min=1, max=10**9, help="ddos-defence: a source's packets a second.")
    ] = None
    backend: Annotated[
        list[str] | None, Option(metavar="HOST:PORT", help="load-balancer: a server. Repeat it.")
    ] = None
    flows: Annotated[
        int | None, Option(min=1, max=2**22, help="Pipelines: flows of the built-in load.")
    ] = None

    input: Annotated[Path | None, Option(help="replicate: the file to move.")] = None
    output: Annotated[Path | None, Option(help="replicate: the copy, a new file.")] = None
    compress: Annotated[bool, _flag("compress", "replicate: deflate on the soc.")] = False
    backups: Annotated[
        int | None, Option(min=1, max=16, help="replicate: to that many clients in a chain.")
    ] = None
    alternative: Annotated[
        str | None,
        Option(
            help="With --backups: a1, a2, a3 or a2+a3. rkvs: a1 to a5, a5_read or a4+a5. "
            "Without it, the tuned mix."
        ),
    ] = None
    writers: Annotated[
        int | None, Option(min=1, max=32, help="With --backups: writers on the host.")
    ] = None
    busy_host: Annotated[
        bool, _flag("busy-host", "With --backups: others take half of each host core.")
    ] = False
    workload: Annotated[Path | None, Option(help="rkvs: a YCSB workload file.")] = None

    @property
    def serves(self) -> bool:
        """Until it is stopped, in place of a built-in load."""
        return bool(self.listen or self.feed)

    def allow_only(self, context: str, *names: str) -> None:
        for field in fields(self):
            if getattr(self, field.name) is not field.default and field.name not in names:
                raise InputError(f"--{field.name.replace('_', '-')} does not apply to {context}")
