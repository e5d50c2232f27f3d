"""The stateless firewall."""

from collections.abc import Mapping
from typing import Any

from nictune.harness.apps.capture import PacketApp
from nictune.harness.apps.options import Options
from nictune.harness.apps.rules import read_rules
from nictune.harness.errors import say
from nictune.harness.jobs import Outcome, Task


class Firewall(PacketApp):
    name = "firewall"
    own_options: tuple[str, ...] = ("rules",)
    surprises: Mapping[str, str] = {
        "not_ip": "without IP, such as ARP; the rule `allow non-ip` passes those"
    }

    def __init__(self, options: Options):
        super().__init__(options)
        self.rules = read_rules(options.rules) if options.rules else None

    def files(self) -> Mapping[str, bytes]:
        return {"rules": b"".join(self.rules.packed)} if self.rules else {}

    def parameters(self) -> Task:
        if not self.rules:
            return {}
        return {"rules": len(self.rules.packed), "allows_non_ip": int(self.rules.allows_non_ip)}

    def summary(self, outcome: Outcome) -> dict[str, Any]:
        further = super().summary(outcome)
        if self.options.pcap_in and not self.rules:
            say("nictune: these verdicts come from generated rules; --rules gives your own")
        return further
