"""A shell on each node for as long as jobs run there. It holds the lease, and mirrors journals.

Ansible has no way to talk to a node during a task, so this borrows its SSH connection.
"""

import base64
import os
import shlex
import subprocess
from contextlib import suppress
from pathlib import Path

from nictune.harness.ssh import over_master

CLOSE_TIMEOUT_S = 5
# Removes the folders $1 and $2. The lease and the programs may still be making files in the first,
# which they cannot once it has another name.
CLEAN_UP = 'mv -T "$1" "$1.gone" 2>/dev/null; rm -rf "$1.gone" "$1" "$2"'
# Renewing forks nothing, so it disturbs no measurement. The input ends when the harness does.
# It is one line, because some login shells cannot quote more.
SCRIPT = (
    'trap "" HUP PIPE; while read -r -t 60 order name offset; do case $order in '
    'renew) echo >"$1/lease" ;; '
    'end) rm -f "$1/lease" ;; '
    'send) echo "$name $offset $(tail -c "+$((offset + 1))" "$1/$name" | base64 -w0)" ;; '
    f"esac; done 2>/dev/null; {CLEAN_UP}"
)


class Keeper:
    def __init__(self, run_dir: str, work_dir: str, socket: Path | None):
        """Without a socket, the node is this computer."""
        shell = ["bash", "-c", SCRIPT, "nictune-keeper", run_dir, work_dir]
        self._command = over_master(socket, "-T", "node", shlex.join(shell)) if socket else shell
        self._socket = socket
        self._process: subprocess.Popen[bytes] | None = None
        self._heard = b""

    def _say(self, order: str) -> None:
        if not self._process and (not self._socket or self._socket.exists()):
            pipe, quiet = subprocess.PIPE, subprocess.DEVNULL
            self._process = subprocess.Popen(
                self._command, 0, stdin=pipe, stdout=pipe, stderr=quiet, start_new_session=True
            )
            for stream in filter(None, (self._process.stdin, self._process.stdout)):
                os.set_blocking(stream.fileno(), False)
        # The playbook reports a node that is lost.
        if self._process and self._process.stdin:
            with suppress(BrokenPipeError):
                self._process.stdin.write(f"{order}\n".encode())

    def renew(self) -> None:
        self._say("renew")

    def end(self) -> None:
        self._say("end")

    def mirror(self, copies: list[Path]) -> None:
        """Append what has come of the journals with these names, and ask for what follows."""
        if self._process and self._process.stdout:
            while more := self._process.stdout.read(2**20):
                self._heard += more
        *lines, self._heard = self._heard.split(b"\n")
        for copy in copies:
            with copy.open("ab") as file:
                for line in lines:
                    # A login script may have printed something too.
                    head, _, data = line.rpartition(b" ")
                    if head == f"{copy.name} {file.tell()}".encode():
                        file.write(base64.b64decode(data))
                self._say(f"send {copy.name} {file.tell()}")

    def close(self) -> None:
        if self._process:
            try:
                self._process.communicate(timeout=CLOSE_TIMEOUT_S)
            except subprocess.TimeoutExpired:
                self._process.kill()
                self._process.wait()
