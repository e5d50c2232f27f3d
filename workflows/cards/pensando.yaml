# Meili's Pensando, without its P4 pipelines. The paper finds its Cortex-A72 cores as fast as a
# BlueField-2's, and gives no timings of its own.
extends: bluefield2
network:
  gbps: {value: 100, input: meili.cluster}
nic:
  mops: {value: 150, assumed: the smallest frames at 100 Gbit/s}
pcie:
  soc_mtu: {value: 512, assumed: "the host's, since the cores are on the chip's own network"}
  switch_ns: {value: 100, assumed: "a network on the chip, in place of a PCIe switch"}
  counters: {value: false, assumed: only a BlueField's Arm side shows them}
clients:
  count: {value: 4, assumed: enough to fill both directions and see that they are full}
  gbps: {value: 100, source: "Meili paper, 8"}
  cores: {value: 16, assumed: one for each of the soc's}
soc:
  cores: {value: 16, input: meili.cluster}
  collapse_bytes: {value: null, assumed: no paper reports one}
dma:
  collapse_bytes: {value: null, assumed: no paper reports one}
accelerators:
  aes_gcm:
    gbps: {value: 100, assumed: built to encrypt at line rate}
    op_ns: {value: 100, assumed: it loads a key}
    batch_ns: {value: 500, assumed: the engine reads the batch from memory}
    latency_ns: {value: 3000, assumed: a DMA in and a DMA out}
  sha256: {value: null, input: meili.cluster}
  regex: {value: null, input: meili.cluster}
