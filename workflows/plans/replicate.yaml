# Chain replication with compression (off-path paper, 5.1), by a writer for each core of a backup.
#
# A request is a chunk of 64 KiB. The soc deflates it in two blocks, and log lines such as the
# app generates shrink to 32 %. A note of 40 B follows each chunk. The host's copy into a slot is
# taken to run at 10 GB/s, a digest at 12.5 GB/s, and an instruction to take 0.4 ns.
function: replicate
request_bytes: 65536
# Every chunk passes through every backup, so the first one stands for all.
clients: 1
goal: throughput
rank_by: wire.out
limits: {host-soc.rdma: budget}
alternatives:
  a1:
    about: the soc reads by RDMA, deflates, and writes to the backup
    steps:
      - &fill {op: compute, path: host, core_us: 11.8}
      - &offload {op: send, path: host-soc, bytes: 40}
      - {op: read, path: soc-host, bytes: 65536, core_us: 0.05}
      - &deflate {op: deflate, path: soc, bytes: 32768, count: 2, core_us: 0.04}
      - &blocks {op: write, path: soc-client, bytes: 10400, count: 2}
      - &note {op: send, path: soc-client, bytes: 40}
      - &inflate {op: inflate, path: client, bytes: 32768, count: 2}
      - &digest {op: compute, path: client, core_us: 5.2}
      - &answer {op: send, path: client-host, bytes: 40, core_us: 0.05}
  a2:
    about: the same, but the soc reads by DMA
    steps:
      - *fill
      - *offload
      - {op: dma_read, path: soc-host, bytes: 65536, core_us: 0.05}
      - *deflate
      - *blocks
      - *note
      - *inflate
      - *digest
      - *answer
  a3:
    about: the host writes the chunk as it is
    steps:
      - *fill
      - {op: write, path: host-client, bytes: 65536}
      - {op: send, path: host-client, bytes: 40}
      - *digest
      - *answer
