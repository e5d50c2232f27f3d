"""How commands reach a pool's controller, and start it again if it has ended."""

import json
import os
import socket
import subprocess
import time
from contextlib import closing
from typing import Any

from nictune.harness.errors import InputError, NictuneError
from nictune.harness.pool.folder import PoolFolder
from nictune.harness.start_up import module_command

SOCKET = "controller.socket"
LOG = "controller.log"
START_TIMEOUT_S = 60
ANSWER_TIMEOUT_S = 900


def _connect(folder: PoolFolder) -> socket.socket | None:
    private, line = os.open(folder.private, os.O_PATH), socket.socket(socket.AF_UNIX)
    try:
        # A socket's path must be short.
        line.connect(f"/proc/self/fd/{private}/{SOCKET}")
    except (FileNotFoundError, ConnectionRefusedError):
        line.close()
        return None
    finally:
        os.close(private)
    return line


def _start(folder: PoolFolder) -> socket.socket:
    command = [*module_command("nictune.harness.pool.controller"), str(folder.path)]
    with (folder.path / LOG).open("ab") as log:
        controller = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
        )
    deadline_s = time.monotonic() + START_TIMEOUT_S
    # It ends without a failure if another has come first.
    while not (line := _connect(folder)):
        if controller.poll() or time.monotonic() > deadline_s:
            raise NictuneError(f"the controller did not start; see {folder.path / LOG}")
        time.sleep(0.02)
    return line


def ask(folder: PoolFolder, kind: str, **members: Any) -> Any:
    folder.check_is_up()
    if not (line := _connect(folder)):
        folder.read()
        line = _start(folder)
    line.settimeout(ANSWER_TIMEOUT_S)
    with closing(line), line.makefile("rb") as answers:
        line.sendall(json.dumps({"type": kind, **members}).encode() + b"\n")
        if not (said := answers.readline()).endswith(b"\n"):
            raise NictuneError(f"the controller gave no answer; see {folder.path / LOG}")
    if "error" in (answer := json.loads(said)):
        raise (InputError if answer["is_input"] else NictuneError)(answer["error"])
    return answer["result"]
