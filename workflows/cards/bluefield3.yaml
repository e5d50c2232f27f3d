# A BlueField-3 in the off-path paper's server, with a PCIe 5.0 slot. None of the papers measures one.
extends: bluefield2
network:
  gbps: {value: 400, source: "off-path paper, 6"}
nic:
  mops: {value: 300, assumed: "half as many again as bluefield2's, for twice the link"}
  dma_tags: {value: 768, assumed: the 10-bit tags of PCIe 5.0}
pcie:
  gbps: {value: 512, source: "NVIDIA BlueField-3 DPU Controller User Manual, Introduction: PCIe 5.0 x16"}
clients:
  count: {value: 12, assumed: enough to fill 800 Gbit/s and see that it is full}
soc:
  cores: {value: 16, source: "https://www.emergentmind.com/topics/nvidia-bluefield-3-bf3"}
  on_path: {value: false, source: "off-path paper, 6"}
  poll_ns: {value: 17, assumed: "a Cortex-A78 is 1.5 times as fast as bluefield2's core"}
  post_ns: {value: 53, assumed: "a Cortex-A78 is 1.5 times as fast as bluefield2's core"}
  receive_ns: {value: 152, assumed: "a Cortex-A78 is 1.5 times as fast as bluefield2's core"}
  post_mops: {value: 58, assumed: "bluefield2's, for twice the cores"}
  instruction_ns: {value: 0.24, assumed: two a cycle at 2.1 GHz}
  copy_gbps: {value: 80, assumed: "twice bluefield2's, from DDR5"}
  hash_gbps: {value: 90, assumed: "a Cortex-A78 is 1.5 times as fast as bluefield2's core"}
  aes_gcm_gbps: {value: 20, assumed: 0.85 cycles a byte with Arm's crypto instructions}
  sha256_gbps: {value: 10, assumed: 1.7 cycles a byte with Arm's crypto instructions}
  deflate_gbps: {value: 1.8, assumed: "a Cortex-A78 is 1.5 times as fast as bluefield2's core"}
  inflate_gbps: {value: 3.6, assumed: twice as fast as deflating}
  regex_gbps: {value: 3.8, assumed: "a Cortex-A78 is 1.5 times as fast as bluefield2's core"}
  l1_bytes: {value: 65536, source: "https://www.emergentmind.com/topics/nvidia-bluefield-3-bf3"}
  l1_ns: {value: 1.9, assumed: 4 cycles}
  l2_bytes: {value: 524288, source: "https://www.emergentmind.com/topics/nvidia-bluefield-3-bf3"}
  l2_ns: {value: 5.2, assumed: 11 cycles}
  l3_bytes: {value: 16777216, source: "https://www.emergentmind.com/topics/nvidia-bluefield-3-bf3"}
  l3_ns: {value: 33, assumed: 70 cycles across the interconnect}
  memory_ns: {value: 100, assumed: DDR5 is wider than DDR4 and no nearer}
  dram:
    read_mops: {value: 700, assumed: 64 B lines of one DDR5-5600 channel}
    write_mops: {value: 700, assumed: 64 B lines of one DDR5-5600 channel}
    banks: {value: 32, assumed: as in DDR5}
accelerators:
  aes_gcm:
    gbps: {value: 100, assumed: about 16 bytes a cycle}
    op_ns: {value: 200, assumed: three times a DMA's}
    batch_ns: {value: 500, assumed: the engine reads the batch from memory}
    latency_ns: {value: 3000, assumed: a DMA in and a DMA out}
  sha256: {value: null, assumed: NVIDIA's DOCA offers no SHA on this card}
  deflate: {value: null, assumed: NVIDIA's DOCA only decompresses on this card}
