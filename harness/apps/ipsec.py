"""The ESP tunnel gateway."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from nictune.harness.apps.app import check_new_file
from nictune.harness.apps.capture import PacketApp
from nictune.harness.apps.options import Cipher, Options
from nictune.harness.apps.tunnel import MAX_MTU, new_tunnel, read_tunnel
from nictune.harness.errors import InputError, say
from nictune.harness.jobs import Outcome, Task
from nictune.harness.testbeds.choice import Choice

# What a frame loses of Ethernet, and gains at most: IPv6, ESP, padding, trailer and tag.
MAX_GROWTH_BYTES = -14 + 40 + 16 + 3 + 2 + 16


class Ipsec(PacketApp):
    name = "ipsec"
    own_options: tuple[str, ...] = ("tunnel", "cipher", "decrypt")
    surprises: Mapping[str, str] = {
        "not_ip": "without IP, such as ARP",
        "too_long": f"too long for the tunnel's mtu, which is at most {MAX_MTU}",
        "exhausted": "after the tunnel's last sequence number; it needs new keys",
        "foreign": "without ESP, or with other addresses or another SPI than the tunnel's",
        "fragments": "with a fragment of an ESP packet",
        "altered": "that failed authentication: altered, or sent under another key",
        "replayed": "whose sequence number was seen before",
        "too_old": "whose sequence number is behind the replay window",
    }

    def __init__(self, options: Options):
        super().__init__(options)
        self.tunnel = read_tunnel(options.tunnel, options.cipher) if options.tunnel else None
        self.cipher = self.tunnel.cipher if self.tunnel else options.cipher or Cipher.AES_GCM
        self.keys_path: Path | None = None  # for new keys, without which the output is of no use
        if self.tunnel and not options.pcap_in:
            needed = (options.size or self.frame_bytes) + MAX_GROWTH_BYTES
            if self.tunnel.mtu < needed:
                raise InputError(f"{options.tunnel}: this --size needs an mtu of {needed}")
        if options.pcap_in and not self.tunnel:
            if options.decrypt:
                raise InputError("--decrypt needs --tunnel, with the keys of the capture")
            self.tunnel = new_tunnel(self.cipher)

    def check(self, choice: Choice) -> None:
        super().check(choice)
        output = self.options.pcap_out
        if output and not self.options.tunnel:
            self.keys_path = Path(f"{output if choice.is_here else output.name}.tunnel.yaml")
            check_new_file(self.keys_path, self.title)

    def files(self) -> Mapping[str, bytes]:
        return {"tunnel": self.tunnel.packed()} if self.tunnel else {}

    def parameters(self) -> Task:
        return {
            "cipher": self.cipher,
            "decrypts": int(self.options.decrypt),
            "has_tunnel": int(self.tunnel is not None),
        }

    def summary(self, outcome: Outcome) -> dict[str, Any]:
        further = super().summary(outcome)
        if self.tunnel and self.keys_path:
            self.tunnel.write(self.keys_path)
            say(f"nictune: the new keys are in {self.keys_path}, for --decrypt --tunnel")
        return further
