# The off-path paper's BlueField-2: a ConnectX-6, a PCIe switch and eight Arm cores.
extends: connectx6
pcie:
  switch_ns: {value: 300, input: offpath.switch-pass}
  counters: {value: true, source: "off-path paper, 2.3"}
host:
  mmio_ns: {value: 111, input: offpath.mmio, how: 399 cycles at 3.6 GHz}
  post_mops: {value: 51.2, input: offpath.post-rate}
soc:
  cores: {value: 8, source: "off-path paper, Table 1"}
  on_path: {value: false, source: "off-path paper, 2.3"}
  link_ns: {value: 50, assumed: "an internal link from the switch, with no serial lanes to cross"}
  doorbell_waits:
    value: true
    assumed: on Arm, rdma-core follows a doorbell with a barrier that lasts until the store is done
  collapse_bytes: {value: 9000000, input: offpath.large-read}
  collapsed_share: {value: 0.5, input: offpath.collapsed-bw, how: 100 of the network's 200 Gbit/s}
  poll_ns: {value: 25, assumed: "the host's instructions, on this core"}
  post_ns: {value: 80, assumed: "the host's instructions, on this core"}
  mmio_ns:
    value: 260
    input: offpath.dma-lat
    how: what the other delays of a small READ of host memory leave of its 2.6 us
  receive_ns:
    value: 228
    input: offpath.soc-echo
    how: what posting in batches of 16 leaves of the 370 ns that an echo takes a core
  post_mops: {value: 29, input: offpath.post-rate}
  instruction_ns: {value: 0.36, assumed: one a cycle at 2.75 GHz}
  copy_gbps: {value: 40, assumed: "one Cortex-A72's copy, partly from memory"}
  hash_gbps: {value: 60, assumed: 3 bytes a cycle with CRC or vector instructions}
  aes_gcm_gbps: {value: 10, assumed: 2.2 cycles a byte with Arm's crypto instructions}
  sha256_gbps: {value: 9, assumed: 2.4 cycles a byte with Arm's crypto instructions}
  deflate_gbps: {value: 1.2, assumed: "the host's instructions, on this core"}
  inflate_gbps: {value: 2.4, assumed: twice as fast as deflating}
  regex_gbps: {value: 2.5, assumed: "the host's instructions, with narrower vectors"}
  l1_bytes: {value: 32768, assumed: a Cortex-A72's data cache}
  l1_ns: {value: 1.5, assumed: 4 cycles}
  l2_bytes: {value: 1048576, assumed: one for each pair of cores}
  l2_ns: {value: 7, assumed: 19 cycles}
  l3_bytes: {value: 6291456, assumed: shared by all}
  l3_ns: {value: 25, assumed: 70 cycles across the interconnect}
  memory_ns: {value: 100, assumed: one channel of slow DDR4}
  ddio: {value: false, source: "off-path paper, 3.2"}
  dram:
    read_mops: {value: 200, source: "off-path paper, Table 1: 64 B lines of one DDR4-1600 channel"}
    write_mops: {value: 200, source: "off-path paper, Table 1: 64 B lines of one DDR4-1600 channel"}
    group_read_mops: {value: 56.7, input: offpath.skew-read, how: two thirds of 48 KB lie in one group}
    group_write_mops: {value: 51.9, input: offpath.skew-write, how: two thirds of 48 KB lie in one group}
    bank_read_mops: {value: 50, input: offpath.skew-read, how: 1.5 KB lie in one bank}
    bank_write_mops: {value: 22.7, input: offpath.skew-write, how: 1.5 KB lie in one bank}
    row_bytes: {value: 8192, assumed: a row of a 64-bit rank of DDR4}
    banks: {value: 16, assumed: as in DDR4}
    group_banks: {value: 4, assumed: as in DDR4}
dma:
  op_ns: {value: 65, input: offpath.dma-rate, how: 0.53 of the soc's 29 million RDMA requests a second}
  gbps: {value: 178, input: offpath.dma-duplex}
  latency_ns:
    value: 1440
    input: offpath.dma-lat
    how: what the core's and the engine's own time leave of a small read's 1.9 us
  collapse_bytes: {value: 1000000, input: offpath.dma-knee}
  collapsed_share: {value: 0.5, assumed: as for RDMA}
  max_bytes: {value: 16777216, assumed: the paper measures well past 1 MB}
  max_pieces: {value: 16, assumed: a short list of buffers}
accelerators:
  sha256:
    gbps: {value: 40, assumed: a few cores' worth}
    op_ns: {value: 200, assumed: three times a DMA's}
    batch_ns: {value: 500, assumed: the engine reads the batch from memory}
    latency_ns: {value: 3000, assumed: a DMA in and a DMA out}
  deflate:
    gbps: {value: 50, assumed: about 8 bytes a cycle}
    op_ns: {value: 500, assumed: it builds its codes for each block}
    batch_ns: {value: 500, assumed: the engine reads the batch from memory}
    latency_ns: {value: 3000, assumed: a DMA in and a DMA out}
  inflate:
    gbps: {value: 100, assumed: twice as fast as deflating}
    op_ns: {value: 300, assumed: it reads each block's codes}
    batch_ns: {value: 500, assumed: the engine reads the batch from memory}
    latency_ns: {value: 3000, assumed: a DMA in and a DMA out}
  regex:
    gbps: {value: 50, assumed: about 8 bytes a cycle}
    op_ns: {value: 200, assumed: three times a DMA's}
    batch_ns: {value: 500, assumed: the engine reads the batch from memory}
    latency_ns: {value: 3000, assumed: a DMA in and a DMA out}
