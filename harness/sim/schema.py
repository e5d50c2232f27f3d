"""A whole card's parameters and their ranges. docs/cards.md says what each means."""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SerializerFunctionWrapHandler,
    model_serializer,
    model_validator,
)

from nictune.models.values import no_truth_value


def _number(value: Any) -> Any:
    """YAML reads 9e6 as text."""
    no_truth_value(value)
    try:
        return float(value) if isinstance(value, str) else value
    except ValueError:
        raise ValueError(f"{value!r} is not a plain number, such as 9000000") from None


Number = BeforeValidator(_number)
Gbps = Annotated[float, Number, Field(ge=0.1, le=10_000)]
Mops = Annotated[float, Number, Field(ge=0.01, le=10_000)]
Nanoseconds = Annotated[float, Number, Field(ge=0, le=1e6)]
Share = Annotated[float, Number, Field(ge=0.01, le=1)]
Bytes = Annotated[int, Number, Field(ge=0, le=2**31)]
Size = Annotated[int, Number, Field(ge=1024, le=2**31)]
Overhead = Annotated[int, Number, Field(ge=0, le=512)]
Count = Annotated[int, Number, Field(ge=1, le=1024)]
Banks = Annotated[int, Number, Field(ge=1, le=64)]
PcieMtu = Annotated[Literal[128, 256, 512, 1024, 2048, 4096], Number]


# Optional, and newer than some tunings, which carry the fingerprint of their card's dump.
ADDED_LATER = (
    "aes_ctr_sha1",
    "aes_ctr_sha1_gbps",
    "read_gbps",
    "receive_gbps",
    "cache_ways",
    "cache_line_bytes",
    "memory_gib",
)


class Part(BaseModel):
    # Only the whole is ever validated, and only by the commands that load a card.
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    @model_serializer(mode="wrap")
    def _without_unused_additions(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        return {k: v for k, v in dump(self).items() if v is not None or k not in ADDED_LATER}


class Network(Part):
    gbps: Gbps
    latency_ns: Nanoseconds
    mtu_bytes: Annotated[Literal[256, 512, 1024, 2048, 4096], Number]
    header_bytes: Overhead


class Nic(Part):
    mops: Mops
    latency_ns: Nanoseconds
    outstanding_reads: Count
    dma_tags: Count
    inline_bytes: Overhead
    max_message_bytes: Annotated[int, Number, Field(ge=2**22, le=2**31)]


class Pcie(Part):
    gbps: Gbps
    efficiency: Share
    header_bytes: Overhead
    latency_ns: Nanoseconds
    switch_ns: Nanoseconds
    host_mtu: PcieMtu
    soc_mtu: PcieMtu
    counters: bool


class Dram(Part):
    read_mops: Mops
    write_mops: Mops
    bank_read_mops: Mops
    bank_write_mops: Mops
    row_bytes: Annotated[int, Number, Field(ge=64, le=2**20)]
    banks: Banks
    group_banks: Banks | None = None
    group_read_mops: Mops | None = None
    group_write_mops: Mops | None = None

    @model_validator(mode="after")
    def _groups_have_rates(self) -> Self:
        if self.group_banks and not (self.group_read_mops and self.group_write_mops):
            raise ValueError("with group_banks it needs group_read_mops and group_write_mops")
        return self


class Side(Part):
    cores: Count
    poll_ns: Annotated[float, Number, Field(ge=1, le=1e6)]
    post_ns: Nanoseconds
    mmio_ns: Nanoseconds
    receive_ns: Nanoseconds
    receive_gbps: Gbps | None = None
    post_mops: Mops
    instruction_ns: Annotated[float, Number, Field(ge=0, le=100)]
    copy_gbps: Gbps
    hash_gbps: Gbps
    aes_gcm_gbps: Annotated[float, Number, Field(ge=0.01, le=10_000)]
    aes_ctr_sha1_gbps: Annotated[float, Number, Field(ge=0.01, le=10_000)] | None = None
    sha256_gbps: Annotated[float, Number, Field(ge=0.01, le=10_000)]
    deflate_gbps: Annotated[float, Number, Field(ge=0.01, le=10_000)]
    inflate_gbps: Annotated[float, Number, Field(ge=0.01, le=10_000)]
    regex_gbps: Annotated[float, Number, Field(ge=0.01, le=10_000)]
    l1_bytes: Bytes
    l1_ns: Nanoseconds
    l2_bytes: Bytes
    l2_ns: Nanoseconds
    l3_bytes: Bytes
    l3_ns: Nanoseconds
    cache_ways: Banks | None = None
    cache_line_bytes: Annotated[Literal[32, 64, 128, 256], Number] | None = None
    memory_ns: Nanoseconds
    memory_gib: Annotated[int, Number, Field(ge=1, le=4096)] | None = None
    ddio: bool
    dram: Dram | None

    @model_validator(mode="after")
    def _has_memory(self) -> Self:
        if not (self.ddio or self.dram):
            raise ValueError("without ddio it needs dram")
        return self


class Clients(Side):
    count: Annotated[int, Number, Field(ge=1, le=16)]
    gbps: Gbps
    pcie_gbps: Gbps
    pcie_mtu: PcieMtu


class Soc(Side):
    on_path: bool
    link_ns: Nanoseconds
    doorbell_waits: bool
    collapse_bytes: Size | None
    collapsed_share: Share


class Dma(Part):
    gbps: Gbps
    read_gbps: Gbps | None = None
    op_ns: Nanoseconds
    latency_ns: Nanoseconds
    collapse_bytes: Size | None
    collapsed_share: Share
    max_bytes: Size
    max_pieces: Count


class Accelerator(Part):
    gbps: Annotated[float, Number, Field(ge=0.01, le=10_000)]
    op_ns: Nanoseconds
    batch_ns: Nanoseconds
    latency_ns: Nanoseconds


class Accelerators(Part):
    aes_gcm: Accelerator | None = None
    aes_ctr_sha1: Accelerator | None = None
    sha256: Accelerator | None = None
    deflate: Accelerator | None = None
    inflate: Accelerator | None = None
    regex: Accelerator | None = None


class Hardware(Part):
    network: Network
    nic: Nic
    pcie: Pcie
    host: Side
    clients: Clients
    soc: Soc | None
    dma: Dma | None
    accelerators: Annotated[Accelerators, BeforeValidator(lambda own: {} if own is None else own)]
    noise: Annotated[float, Number, Field(ge=0, le=0.3)]
