# A plain 200 Gbit/s RDMA NIC in the off-path paper's server, with that paper's clients.
network:
  gbps: {value: 200, input: offpath.net}
  latency_ns:
    value: 200
    input: offpath.rnic-read-lat
    how: half of what the other delays of a small READ leave of its 2.0 us
  mtu_bytes: {value: 4096, assumed: the largest that RDMA has}
  header_bytes:
    value: 98
    assumed: "RoCE v2: Ethernet with its gaps 38, IPv4 20, UDP 8, transport 28 and checksum 4"
nic:
  mops: {value: 195, input: offpath.nic-cores}
  latency_ns: {value: 80, assumed: some tens of cycles of a pipeline below 1 GHz}
  outstanding_reads: {value: 16, assumed: what mlx5 devices commonly report for a queue pair}
  dma_tags: {value: 256, assumed: the 8 bits of PCIe's extended tag}
  inline_bytes: {value: 220, assumed: what the verbs back end asks for}
  max_message_bytes: {value: 1073741824, assumed: what mlx5 devices commonly report}
pcie:
  gbps: {value: 256, input: offpath.pcie}
  efficiency:
    value: 0.94
    assumed: 128b/130b coding, and about 4.5 % for acknowledgements and flow control
  header_bytes: {value: 24, assumed: "a packet's framing, header and checksum, with 64-bit addresses"}
  latency_ns: {value: 250, assumed: "one way through a link and a root complex, about half a register read"}
  switch_ns: {value: 0, source: "off-path paper, Figure 1(a): there is no switch"}
  host_mtu: {value: 512, input: offpath.mtu-host}
  soc_mtu: {value: 128, input: offpath.mtu-soc}
  counters: {value: false, assumed: only a BlueField's Arm side shows them}
host:
  cores: {value: 24, source: "off-path paper, Table 2"}
  poll_ns: {value: 10, assumed: a few dozen instructions}
  post_ns: {value: 30, assumed: about 200 instructions to build and later reap a request}
  mmio_ns: {value: 77.5, input: offpath.mmio, how: 279 cycles at 3.6 GHz}
  receive_ns:
    value: 240
    input: offpath.host-echo
    how: what posting in batches of 16 leaves of the 276 ns that an echo takes a core
  post_mops: {value: 195, assumed: no limit below the NIC's own}
  instruction_ns: {value: 0.14, assumed: two a cycle at 3.6 GHz}
  copy_gbps: {value: 100, assumed: "one core's copy, partly from memory"}
  hash_gbps: {value: 160, assumed: 6 bytes a cycle with CRC or vector instructions}
  aes_gcm_gbps: {value: 40, assumed: 0.7 cycles a byte with AES instructions}
  sha256_gbps: {value: 12, assumed: 2.4 cycles a byte with SHA instructions}
  deflate_gbps: {value: 4, assumed: 7 cycles a byte at the fastest level}
  inflate_gbps: {value: 8, assumed: twice as fast as deflating}
  regex_gbps: {value: 10, assumed: 3 cycles a byte for a few patterns}
  l1_bytes: {value: 49152, assumed: as in an Ice Lake server}
  l1_ns: {value: 1.4, assumed: 5 cycles}
  l2_bytes: {value: 1310720, assumed: as in an Ice Lake server}
  l2_ns: {value: 4, assumed: 14 cycles}
  l3_bytes: {value: 18874368, assumed: 1.5 MiB for each of a socket's 12 cores}
  l3_ns: {value: 22, assumed: 80 cycles across the mesh}
  memory_ns: {value: 90, assumed: local DDR4}
  ddio: {value: true, source: "off-path paper, 3.2"}
  dram: null
clients:
  count: {value: 8, assumed: "of the paper's eleven, enough to fill 400 Gbit/s and see that it is full"}
  gbps: {value: 100, source: "off-path paper, Table 2"}
  pcie_gbps: {value: 128, source: "off-path paper, Table 2"}
  pcie_mtu: {value: 256, assumed: what Broadwell servers negotiate}
  cores: {value: 4, assumed: enough to reach a client's own posting rate}
  poll_ns: {value: 15, assumed: "the host's, at 2.2 GHz"}
  post_ns: {value: 50, assumed: "the host's, at 2.2 GHz"}
  mmio_ns: {value: 127, assumed: the host's 279 cycles at 2.2 GHz}
  receive_ns: {value: 100, assumed: a requester only counts an answer and posts its receive again}
  post_mops: {value: 40, assumed: "five such clients fill the NIC's cores (off-path paper, 4.1)"}
  instruction_ns: {value: 0.23, assumed: two a cycle at 2.2 GHz}
  copy_gbps: {value: 60, assumed: "the host's, at 2.2 GHz"}
  hash_gbps: {value: 100, assumed: "the host's, at 2.2 GHz"}
  aes_gcm_gbps: {value: 20, assumed: 0.9 cycles a byte with AES instructions}
  sha256_gbps: {value: 2.3, assumed: 7.7 cycles a byte without SHA instructions}
  deflate_gbps: {value: 2.5, assumed: "the host's, at 2.2 GHz"}
  inflate_gbps: {value: 5, assumed: "the host's, at 2.2 GHz"}
  regex_gbps: {value: 6, assumed: "the host's, at 2.2 GHz"}
  l1_bytes: {value: 32768, assumed: as in a Broadwell server}
  l1_ns: {value: 1.8, assumed: 4 cycles}
  l2_bytes: {value: 262144, assumed: as in a Broadwell server}
  l2_ns: {value: 5.5, assumed: 12 cycles}
  l3_bytes: {value: 31457280, assumed: 2.5 MiB for each of a socket's 12 cores}
  l3_ns: {value: 22, assumed: 48 cycles around the ring}
  memory_ns: {value: 90, assumed: local DDR4}
  ddio: {value: true, source: "off-path paper, 3.2"}
  dram: null
soc: null
dma: null
accelerators: {aes_gcm: null, sha256: null, deflate: null, inflate: null, regex: null}
noise: {value: 0.02, assumed: a quiet machine}
