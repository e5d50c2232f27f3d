# File replication (off-path paper, 5.1). A request is one chunk, which deflates to half.
function: replicate
request_bytes: 65536
goal: throughput
rank_by: wire.out
limits: {host-soc.rdma: budget}
alternatives:
  a1:
    about: the soc reads by RDMA, deflates and sends
    steps:
      - {op: read, path: soc-host, bytes: 65536}
      - {op: deflate, path: soc, bytes: 65536}
      - {op: write, path: soc-client, bytes: 32768}
  a2:
    about: the soc reads by DMA, deflates and sends
    steps:
      - {op: dma_read, path: soc-host, bytes: 65536}
      - {op: deflate, path: soc, bytes: 65536}
      - {op: write, path: soc-client, bytes: 32768}
  a3:
    about: the host sends the chunk as it is
    steps:
      - {op: write, path: host-client, bytes: 65536}
