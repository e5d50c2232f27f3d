# The 25 GbE LiquidIO II of iPipe and FairNIC, in iPipe's server: 16 MIPS cores at 1.5 GHz.
extends: liquidio-cn2350
network:
  gbps: {value: 25, input: ipipe.cards, how: one of its two ports}
pcie:
  gbps: {value: 64, source: "iPipe paper, 2.2.1: PCIe 3.0 x8"}
host:
  cores: {value: 12, source: "iPipe paper, 2.2.1"}
  l1_ns: {value: 1.2, input: ipipe.memory}
  l2_ns: {value: 6.0, input: ipipe.memory}
  l3_ns: {value: 22.4, input: ipipe.memory}
  memory_ns: {value: 62.2, input: ipipe.memory}
clients:
  gbps: {value: 25, source: "iPipe paper, 2.2.1"}
  cores: {value: 16, assumed: one for each of the soc's}
soc:
  cores: {value: 16, input: ipipe.cards}
  on_path: {value: true, source: "iPipe paper, 2.1"}
  poll_ns: {value: 16, assumed: "liquidio-cn2350's, at 1.5 GHz"}
  post_ns: {value: 32, assumed: "liquidio-cn2350's, at 1.5 GHz"}
  mmio_ns: {value: 24, assumed: "liquidio-cn2350's, at 1.5 GHz"}
  receive_ns: {value: 1470, assumed: "liquidio-cn2350's, at 1.5 GHz"}
  receive_gbps: {value: 13.3, assumed: "liquidio-cn2350's, at 1.5 GHz"}
  instruction_ns: {value: 0.48, assumed: "liquidio-cn2350's, at 1.5 GHz"}
  copy_gbps: {value: 19, assumed: "liquidio-cn2350's, at 1.5 GHz"}
  hash_gbps: {value: 34, assumed: "liquidio-cn2350's, at 1.5 GHz"}
  aes_gcm_gbps: {value: 0.31, assumed: "liquidio-cn2350's, at 1.5 GHz"}
  sha256_gbps: {value: 0.44, assumed: "liquidio-cn2350's, at 1.5 GHz"}
  deflate_gbps: {value: 0.63, assumed: "liquidio-cn2350's, at 1.5 GHz"}
  inflate_gbps: {value: 1.25, assumed: "liquidio-cn2350's, at 1.5 GHz"}
  regex_gbps: {value: 0.5, assumed: "liquidio-cn2350's, at 1.5 GHz"}
  l1_bytes: {value: 32768, input: ipipe.cards}
  l1_ns: {value: 8.3, input: ipipe.memory}
  l2_bytes: {value: 4194304, input: fairnic.cache}
  l2_ns: {value: 55.8, input: ipipe.memory}
  l3_bytes: {value: 0, input: ipipe.memory}
  l3_ns: {value: 0, input: ipipe.memory}
  cache_ways: {value: 16, input: fairnic.cache}
  cache_line_bytes: {value: 128, input: fairnic.cache}
  memory_ns: {value: 115, input: ipipe.memory}
  memory_gib: {value: 16, source: "FairNIC paper, 6.1"}
  ddio: {value: true, source: "iPipe paper, 2.2.4: packets land in a buffer on the chip"}
accelerators:
  aes_gcm:
    gbps: {value: 17.1, assumed: "liquidio-cn2350's, at 1.5 GHz"}
  aes_ctr_sha1:
    gbps: {value: 15.1, assumed: "liquidio-cn2350's, at 1.5 GHz"}
  sha256:
    gbps: {value: 15.1, assumed: "liquidio-cn2350's, at 1.5 GHz"}
  deflate:
    gbps:
      value: 0.676
      input: fairnic.zip-rate
      how: "what op_ns leaves of 333 us, if a request has 16 KiB: the paper's 16 MB would be 48 GB/s"
    op_ns: {value: 139000, assumed: "liquidio-cn2350's, at 1.5 GHz"}
  inflate:
    gbps: {value: 1.35, assumed: twice as fast as deflating}
    op_ns: {value: 69500, assumed: twice as fast as deflating}
  regex:
    gbps: {value: 1.46, assumed: "liquidio-cn2350's, at 1.5 GHz"}
