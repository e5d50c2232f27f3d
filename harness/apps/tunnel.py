"""The file of a tunnel: its addresses, SPI and keys (docs/ipsec.md). No message shows a key."""

import ipaddress
import os
import re
import secrets
import struct
from pathlib import Path
from typing import Annotated, Any, Self

import yaml
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from nictune.harness.apps.options import Cipher
from nictune.harness.errors import InputError, first_problem
from nictune.harness.files import read_text
from nictune.harness.yaml_file import read_yaml

PACKED = struct.Struct("!BBHII4s8s16s16s32s20s4x")  # struct tunnel_file
SALT_BYTES = 4
KEY_BYTES = {Cipher.AES_GCM: 16, Cipher.AES_CTR_SHA1: 32}  # of a new one; either takes both
AUTH_KEY_BYTES = 20
FIRST_SPI = 256  # those below are reserved
MAX_MTU = 9000
KEYS = ("key", "auth_key")


def _key(value: Any) -> bytes:
    digits = re.sub(r"[\s:]", "", value).lower().removeprefix("0x") if type(value) is str else ""
    if not re.fullmatch(r"([0-9a-f]{2})+", digits):
        raise ValueError("it must be pairs of hex digits, in quotes")
    return bytes.fromhex(digits)


def _address(value: Any) -> Any:
    try:
        return ipaddress.ip_address(str(value))
    except ValueError:
        raise ValueError("it must be one IPv4 or IPv6 address") from None


def _whole(value: Any) -> int:
    if type(value) is str and re.fullmatch(r"0[xX][0-9a-fA-F]{1,8}|[0-9]{1,10}", value):
        return int(value, 16 if "x" in value.lower() else 10)
    if type(value) is not int:
        raise ValueError("it must be a whole number, such as 4096 or 0x1000")
    return value


Key = Annotated[bytes, BeforeValidator(_key), Field(repr=False)]
Address = Annotated[ipaddress.IPv4Address | ipaddress.IPv6Address, BeforeValidator(_address)]
Whole = Annotated[int, BeforeValidator(_whole)]


class Tunnel(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)

    source: Address
    destination: Address
    spi: Annotated[Whole, Field(ge=FIRST_SPI, lt=2**32)]
    cipher: Annotated[Cipher, BeforeValidator(lambda name: str(name).lower())]
    key: Key
    auth_key: Key = b""
    mtu: Annotated[Whole, Field(ge=576, le=MAX_MTU)] = MAX_MTU
    first_sequence: Annotated[Whole, Field(ge=1, lt=2**32)] = 1

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        if self.source.version != self.destination.version:
            raise ValueError("one of source and destination is IPv4, and the other IPv6")
        if len(self.key) - SALT_BYTES not in KEY_BYTES.values():
            raise ValueError(
                f"key has {2 * len(self.key)} hex digits, and needs 40 or 72: "
                "an AES-128 or AES-256 key, and then 8 of salt"
            )
        if self.cipher == Cipher.AES_GCM and self.auth_key:
            raise ValueError(f"auth_key is only for the cipher {Cipher.AES_CTR_SHA1}")
        if self.cipher == Cipher.AES_CTR_SHA1 and len(self.auth_key) != AUTH_KEY_BYTES:
            raise ValueError(f"{self.cipher} needs an auth_key of {2 * AUTH_KEY_BYTES} hex digits")
        return self

    def packed(self) -> bytes:
        """For one launch, whose IVs start at a new random place."""
        key, salt = self.key[:-SALT_BYTES], self.key[-SALT_BYTES:]
        return PACKED.pack(
            *(self.source.version, len(key), self.mtu, self.spi, self.first_sequence, salt),
            *(secrets.token_bytes(8), self.source.packed, self.destination.packed),
            *(key, self.auth_key),
        )

    def write(self, path: Path) -> None:
        """For its owner alone, and never over another file."""
        lines = [f"source: {self.source}", f"destination: {self.destination}"]
        lines += [f"spi: {self.spi:#010x}", f"cipher: {self.cipher}"]
        lines += [f'{name}: "0x{key.hex()}"' for name in KEYS if (key := getattr(self, name))]
        with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
            print(*lines, sep="\n", file=file, flush=True)
            os.fsync(file.fileno())


def new_tunnel(cipher: Cipher) -> Tunnel:
    content = {
        "source": "192.0.2.1",
        "destination": "192.0.2.2",
        "spi": FIRST_SPI + secrets.randbelow(2**31),
        "cipher": cipher,
        "key": secrets.token_hex(KEY_BYTES[cipher] + SALT_BYTES),
    }
    more = {"auth_key": secrets.token_hex(AUTH_KEY_BYTES)} if cipher != Cipher.AES_GCM else {}
    return Tunnel.model_validate(content | more)


def _read(path: Path, cipher: Cipher | None) -> Tunnel:
    content = read_yaml(path)
    if not isinstance(content, dict):
        raise InputError(f"{path} needs lines such as `source: 192.0.2.1`")
    # YAML has taken a key without quotes for a number, and dropped its leading zeros.
    if numbers := [name for name in KEYS if type(content.get(name)) is int]:
        texts = yaml.load(read_text(path), yaml.BaseLoader) or {}
        content |= {name: texts.get(name) for name in numbers}
    if unknown := [name for name in content if name not in Tunnel.model_fields]:
        names = ", ".join(Tunnel.model_fields)
        raise InputError(f"{path}: a tunnel has no {unknown[0]}, only {names}")
    try:
        tunnel = Tunnel.model_validate({"cipher": cipher or Cipher.AES_GCM} | content)
    except ValidationError as error:
        raise InputError(f"{path}: {first_problem(error)}") from None
    if cipher and tunnel.cipher != cipher:
        raise InputError(f"{path} is for {tunnel.cipher}, and --cipher says {cipher}")
    return tunnel


def read_tunnel(path: Path, cipher: Cipher | None) -> Tunnel:
    """`cipher` is the command line's."""
    try:
        return _read(path, cipher)
    except InputError as error:
        # After a slip in the YAML, a key may be taken for a name and quoted.
        problem = re.sub(r"(?:[0-9a-fA-F][ :]?){16,}", "...", str(error).removeprefix(str(path)))
        raise InputError(f"{path}{problem}") from None
