"""The action `piped`: runs the shell text `cmd` on a node, with the file `src` as its input.

Like `script`, it needs no Python there. But it takes one SSH command instead of five, and leaves no
file behind when it is cut off.
"""

from pathlib import Path
from typing import Any

from ansible.plugins.action import ActionBase


class ActionModule(ActionBase):  # type: ignore[misc]
    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        content = Path(self._find_needle("files", self._task.args["src"])).read_bytes()
        command = self._task.args["cmd"]
        result = self._low_level_execute_command(command, in_data=content, executable="/bin/sh")
        if result["rc"]:
            result |= {"failed": True, "msg": "non-zero return code"}
        return dict(result)
