# iPipe's Stingray PS225 in that paper's 2U server: eight Cortex-A72 cores at 3.0 GHz, off the path.
extends: bluefield2
network:
  gbps: {value: 25, input: ipipe.cards, how: one of its two ports}
  header_bytes:
    value: 10
    assumed: "a plain frame's preamble and gap are 20, and a simulated one is a send and its acknowledgement"
nic:
  mops: {value: 75, assumed: the smallest frames on both of its ports}
pcie:
  gbps: {value: 64, source: "iPipe paper, 2.2.1: PCIe 3.0 x8"}
  host_mtu: {value: 256, assumed: what Broadwell servers negotiate}
  soc_mtu: {value: 256, assumed: the host's}
  counters: {value: false, assumed: only a BlueField's Arm side shows them}
host:
  cores: {value: 16, source: "iPipe paper, 2.2.1"}
  poll_ns: {value: 17, assumed: "connectx6's host, at 2.1 GHz"}
  post_ns: {value: 51, assumed: "connectx6's host, at 2.1 GHz"}
  mmio_ns: {value: 190, assumed: "bluefield2's host, at 2.1 GHz"}
  receive_ns: {value: 410, assumed: "connectx6's host, at 2.1 GHz"}
  instruction_ns: {value: 0.24, assumed: two a cycle at 2.1 GHz}
  copy_gbps: {value: 58, assumed: "connectx6's host, at 2.1 GHz"}
  hash_gbps: {value: 93, assumed: "connectx6's host, at 2.1 GHz"}
  aes_gcm_gbps: {value: 19, assumed: 0.9 cycles a byte with AES instructions}
  sha256_gbps: {value: 2.2, assumed: 7.7 cycles a byte without SHA instructions}
  deflate_gbps: {value: 2.3, assumed: "connectx6's host, at 2.1 GHz"}
  inflate_gbps: {value: 4.6, assumed: twice as fast as deflating}
  regex_gbps: {value: 5.8, assumed: "connectx6's host, at 2.1 GHz"}
  l1_bytes: {value: 32768, assumed: as in a Broadwell server}
  l1_ns: {value: 1.2, input: ipipe.memory}
  l2_bytes: {value: 262144, assumed: as in a Broadwell server}
  l2_ns: {value: 6.0, input: ipipe.memory}
  l3_bytes: {value: 20971520, assumed: 2.5 MiB for each of a socket's 8 cores}
  l3_ns: {value: 22.4, input: ipipe.memory}
  memory_ns: {value: 62.2, input: ipipe.memory}
clients:
  count: {value: 2, assumed: "one fills the link, and a second shows that it is full"}
  gbps: {value: 25, source: "iPipe paper, 2.2.1"}
  pcie_gbps: {value: 64, assumed: PCIe 3.0 x8}
  cores: {value: 8, assumed: one for each of the soc's}
  receive_ns: {value: 20, assumed: a packet generator only counts an answer}
soc:
  cores: {value: 8, input: ipipe.cards}
  on_path: {value: false, source: "iPipe paper, 2.1"}
  collapse_bytes: {value: null, assumed: no paper reports one}
  poll_ns: {value: 23, assumed: "bluefield2's core, at 3.0 GHz"}
  post_ns: {value: 73, assumed: "bluefield2's core, at 3.0 GHz"}
  mmio_ns: {value: 30, assumed: a store to a unit on the same chip}
  doorbell_waits: {value: false, assumed: its packet driver needs no barrier after a doorbell}
  receive_ns:
    value: 118
    input: ipipe.stingray-256
    how: "what posting leaves of 221 ns, at which line rate takes 2.5 cores"
  instruction_ns: {value: 0.33, assumed: one a cycle at 3.0 GHz}
  copy_gbps: {value: 44, assumed: "bluefield2's core, at 3.0 GHz"}
  hash_gbps: {value: 65, assumed: "bluefield2's core, at 3.0 GHz"}
  aes_gcm_gbps: {value: 11, assumed: "bluefield2's core, at 3.0 GHz"}
  sha256_gbps: {value: 10, assumed: "bluefield2's core, at 3.0 GHz"}
  deflate_gbps: {value: 1.3, assumed: "bluefield2's core, at 3.0 GHz"}
  inflate_gbps: {value: 2.6, assumed: "bluefield2's core, at 3.0 GHz"}
  regex_gbps: {value: 2.7, assumed: "bluefield2's core, at 3.0 GHz"}
  l1_bytes: {value: 32768, input: ipipe.cards}
  l1_ns: {value: 1.3, input: ipipe.memory}
  l2_bytes: {value: 16777216, input: ipipe.cards}
  l2_ns: {value: 25.1, input: ipipe.memory}
  l3_bytes: {value: 0, input: ipipe.memory}
  l3_ns: {value: 0, input: ipipe.memory}
  memory_ns: {value: 85.3, input: ipipe.memory}
dma: {value: null, source: "iPipe paper, 2.2.5: it reaches the host by RDMA"}
accelerators:
  sha256: {value: null, assumed: the paper measures no engine on this card}
  deflate: {value: null, assumed: the paper measures no engine on this card}
  inflate: {value: null, assumed: the paper measures no engine on this card}
  regex: {value: null, assumed: the paper measures no engine on this card}
