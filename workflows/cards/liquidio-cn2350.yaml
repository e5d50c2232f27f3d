# iPipe's 10 GbE LiquidIO II in that paper's server: 12 MIPS cores at 1.2 GHz, on the packets' path.
extends: bluefield2
network:
  gbps: {value: 10, input: ipipe.cards, how: one of its two ports}
  header_bytes:
    value: 10
    assumed: "a plain frame's preamble and gap are 20, and a simulated one is a send and its acknowledgement"
nic:
  mops: {value: 200, assumed: "the soc's cores are the NIC's, so there is no other limit"}
pcie:
  gbps: {value: 64, source: "iPipe paper, 2.2.1: PCIe 3.0 x8"}
  switch_ns: {value: 0, assumed: "the soc is the PCIe endpoint, so there is no switch"}
  host_mtu: {value: 256, assumed: what Haswell servers negotiate}
  soc_mtu: {value: 256, assumed: "one link, so the host's"}
  counters: {value: false, assumed: only a BlueField's Arm side shows them}
host:
  cores: {value: 12, source: "iPipe paper, 2.2.1"}
  poll_ns: {value: 14, assumed: "connectx6's host, at 2.5 GHz"}
  post_ns: {value: 43, assumed: "connectx6's host, at 2.5 GHz"}
  mmio_ns: {value: 112, assumed: "connectx6's host, at 2.5 GHz"}
  receive_ns: {value: 345, assumed: "connectx6's host, at 2.5 GHz"}
  instruction_ns: {value: 0.2, assumed: two a cycle at 2.5 GHz}
  copy_gbps: {value: 70, assumed: "connectx6's host, at 2.5 GHz"}
  hash_gbps: {value: 110, assumed: "connectx6's host, at 2.5 GHz"}
  aes_gcm_gbps: {value: 18, assumed: 1.1 cycles a byte with Haswell's AES instructions}
  aes_ctr_sha1_gbps: {value: 4, assumed: "0.9 cycles a byte for AES-256, and 4.1 for SHA-1"}
  sha256_gbps: {value: 2.6, assumed: 7.7 cycles a byte without SHA instructions}
  deflate_gbps: {value: 2.8, assumed: "connectx6's host, at 2.5 GHz"}
  inflate_gbps: {value: 5.6, assumed: twice as fast as deflating}
  regex_gbps: {value: 7, assumed: "connectx6's host, at 2.5 GHz"}
  l1_bytes: {value: 32768, assumed: as in a Haswell server}
  l1_ns: {value: 1.2, input: ipipe.memory}
  l2_bytes: {value: 262144, assumed: as in a Haswell server}
  l2_ns: {value: 6.0, input: ipipe.memory}
  l3_bytes: {value: 31457280, assumed: 2.5 MiB for each of 12 cores}
  l3_ns: {value: 22.4, input: ipipe.memory}
  memory_ns: {value: 62.2, input: ipipe.memory}
clients:
  count: {value: 2, assumed: "one fills the link, and a second shows that it is full"}
  gbps: {value: 10, source: "iPipe paper, 2.2.1"}
  pcie_gbps: {value: 64, assumed: PCIe 3.0 x8}
  cores: {value: 12, assumed: one for each of the soc's}
soc:
  cores: {value: 12, input: ipipe.cards}
  on_path: {value: true, source: "iPipe paper, 2.1"}
  collapse_bytes: {value: null, assumed: no paper reports one}
  poll_ns: {value: 20, assumed: hardware hands each core its next packet}
  post_ns: {value: 40, assumed: a few command words}
  mmio_ns: {value: 30, assumed: a store to a unit on the same chip}
  doorbell_waits: {value: false, assumed: its packet driver needs no barrier after a doorbell}
  receive_ns:
    value: 1837
    input: ipipe.cores-256
    how: "what posting and the bytes leave of 2.1 us, at which line rate takes 9.5 cores"
  receive_gbps:
    value: 10.6
    input: ipipe.cores-1500
    how: "from those 2.1 us to 3.04 us at 1500 B, at which line rate takes 2.5 cores"
  post_mops: {value: 200, assumed: no limit below the cores' own}
  instruction_ns: {value: 0.6, input: ipipe.costs, how: echo's 1.4 a cycle at 1.2 GHz}
  copy_gbps: {value: 15, assumed: "a two-way core in order, partly from memory"}
  hash_gbps: {value: 27, input: ipipe.costs, how: CRC of 1 KB in 0.3 us}
  aes_gcm_gbps: {value: 0.25, assumed: 38 cycles a byte without the engine}
  sha256_gbps: {value: 0.35, assumed: 27 cycles a byte without the engine}
  deflate_gbps: {value: 0.5, assumed: "bluefield2's core, at 1.2 GHz"}
  inflate_gbps: {value: 1, assumed: twice as fast as deflating}
  regex_gbps: {value: 0.4, assumed: 24 cycles a byte without vectors}
  l1_bytes: {value: 32768, input: ipipe.cards}
  l1_ns: {value: 8.3, input: ipipe.memory}
  l2_bytes: {value: 4194304, input: ipipe.cards}
  l2_ns: {value: 55.8, input: ipipe.memory}
  l3_bytes: {value: 0, input: ipipe.memory}
  l3_ns: {value: 0, input: ipipe.memory}
  memory_ns: {value: 115, input: ipipe.memory}
  ddio: {value: true, source: "iPipe paper, 2.2.4: packets land in a buffer on the chip"}
  dram: null
dma:
  gbps: {value: 22.3, input: ipipe.dma, how: "a write takes 0.27 us at 64 B, and 0.98 us at 2 KB"}
  read_gbps: {value: 13.4, input: ipipe.dma, how: "a read takes 0.27 us at 64 B, and 1.46 us at 2 KB"}
  op_ns: {value: 40, assumed: the engine reads a few command words}
  latency_ns:
    value: 110
    input: ipipe.dma-small
    how: what the core's and the engine's own time leave of the 0.27 us at 64 B
  collapse_bytes: {value: null, assumed: no paper reports one}
# Table 3 of the paper has one size, 1 KB. Its batches of 1 and 32 give the cost of a batch and that
# of a request. How a request's cost divides between op_ns and gbps is assumed.
accelerators:
  aes_gcm:
    gbps: {value: 13.7, input: ipipe.costs, how: "AES: 0.74 us a request, less op_ns and posting"}
    op_ns: {value: 100, assumed: it loads a key}
    batch_ns: {value: 500, assumed: the engine reads the batch from memory}
    latency_ns: {value: 1410, input: ipipe.costs, how: "AES: 1.96 us a batch, less batch_ns and the doorbell"}
  # A request goes through the AES unit and then the SHA-1 unit, which meanwhile take others.
  aes_ctr_sha1:
    gbps: {value: 12.1, input: ipipe.costs, how: "SHA-1, the slower: 0.82 us a request, less op_ns and posting"}
    op_ns: {value: 100, assumed: it pads the last block}
    batch_ns: {value: 500, assumed: the engine reads the batch from memory}
    latency_ns:
      value: 4760
      input: ipipe.costs
      how: "2.13 us as for SHA-1 alone, and AES's 2.7 us for one request, less posting and the doorbell"
  sha256:
    gbps: {value: 12.1, assumed: "as the paper's SHA-1: 0.82 us a request, less op_ns and posting"}
    op_ns: {value: 100, assumed: it pads the last block}
    latency_ns: {value: 2130, assumed: "as the paper's SHA-1: 2.68 us a batch, less batch_ns and the doorbell"}
  deflate:
    gbps: {value: 0.55, assumed: "liquidio-cn2360's, at 1.2 GHz"}
    op_ns: {value: 174000, input: ipipe.costs, how: "ZIP: what the other costs leave of 190.9 us"}
    latency_ns: {value: 1410, assumed: as for AES}
  inflate:
    gbps: {value: 1.1, assumed: twice as fast as deflating}
    op_ns: {value: 87000, assumed: twice as fast as deflating}
    latency_ns: {value: 1410, assumed: as for AES}
  regex:
    gbps: {value: 1.17, input: ipipe.costs, how: "DFA: 7.24 us a request, less op_ns and posting"}
    op_ns: {value: 200, assumed: it loads the automaton's first states}
    latency_ns: {value: 1410, input: ipipe.costs, how: "DFA: 1.96 us a batch, less batch_ns and the doorbell"}
