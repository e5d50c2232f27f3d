# iPipe's BlueField 1M332A: eight Cortex-A72 cores at 0.8 GHz. It shares the Stingray's server.
extends: stingray
network:
  gbps: {value: 25, input: ipipe.cards, how: one of its two ports}
pcie:
  gbps: {value: 64, source: "iPipe paper, 2.2.1: PCIe 3.0 x8"}
  soc_mtu: {value: 128, assumed: "as on bluefield2, which has the same design"}
  counters: {value: true, assumed: "as on bluefield2, which has the same design"}
host:
  cores: {value: 16, source: "iPipe paper, 2.2.1"}
  l1_ns: {value: 1.2, input: ipipe.memory}
  l2_ns: {value: 6.0, input: ipipe.memory}
  l3_ns: {value: 22.4, input: ipipe.memory}
  memory_ns: {value: 62.2, input: ipipe.memory}
clients:
  gbps: {value: 25, source: "iPipe paper, 2.2.1"}
soc:
  cores: {value: 8, input: ipipe.cards}
  on_path: {value: false, source: "iPipe paper, 2.1"}
  collapse_bytes: {value: 9000000, assumed: "as on bluefield2, which has the same design"}
  poll_ns: {value: 86, assumed: "bluefield2's core, at 0.8 GHz"}
  post_ns: {value: 275, assumed: "bluefield2's core, at 0.8 GHz"}
  mmio_ns: {value: 260, assumed: "as on bluefield2, which has the same design"}
  doorbell_waits: {value: true, assumed: "as on bluefield2, which has the same design"}
  receive_ns: {value: 784, assumed: "bluefield2's core, at 0.8 GHz"}
  instruction_ns: {value: 1.25, assumed: one a cycle at 0.8 GHz}
  copy_gbps: {value: 12, assumed: "bluefield2's core, at 0.8 GHz"}
  hash_gbps: {value: 17, assumed: "bluefield2's core, at 0.8 GHz"}
  aes_gcm_gbps: {value: 2.9, assumed: "bluefield2's core, at 0.8 GHz"}
  sha256_gbps: {value: 2.6, assumed: "bluefield2's core, at 0.8 GHz"}
  deflate_gbps: {value: 0.35, assumed: "bluefield2's core, at 0.8 GHz"}
  inflate_gbps: {value: 0.7, assumed: "bluefield2's core, at 0.8 GHz"}
  regex_gbps: {value: 0.73, assumed: "bluefield2's core, at 0.8 GHz"}
  l1_bytes: {value: 32768, input: ipipe.cards}
  l1_ns: {value: 5.0, input: ipipe.memory}
  l2_bytes: {value: 1048576, input: ipipe.cards}
  l2_ns: {value: 25.6, input: ipipe.memory}
  l3_bytes: {value: 0, input: ipipe.memory}
  l3_ns: {value: 0, input: ipipe.memory}
  memory_ns: {value: 132, input: ipipe.memory}
dma: {value: null, source: "iPipe paper, 2.2.5: it reaches the host by RDMA"}
accelerators:
  aes_gcm: {value: null, source: "Meili paper, 8.1"}
  sha256: {value: null, source: "Meili paper, 8.1"}
  deflate: {value: null, source: "Meili paper, 8.1"}
  inflate: {value: null, source: "Meili paper, 8.1"}
  regex: {value: null, source: "Meili paper, 8.1"}
