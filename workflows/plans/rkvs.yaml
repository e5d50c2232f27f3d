# A get of a disaggregated key-value store (off-path paper, 5.2).
function: rkvs
goal: throughput
rank_by: latency
limits: {host.cores: 0}
alternatives:
  a1:
    about: the client reads bucket and value from the host
    steps:
      - {op: read, path: client-host, bytes: 64, count: 2}
  a2:
    about: the soc reads bucket and value from the host
    steps:
      - {op: send, path: client-soc, bytes: 16}
      - {op: dma_read, path: soc-host, bytes: 64, count: 2}
      - {op: send, path: soc-client, bytes: 64}
  a3:
    about: the soc holds the index, and reads the value from the host
    steps:
      - {op: send, path: client-soc, bytes: 16}
      - {op: dma_read, path: soc-host, bytes: 64}
      - {op: send, path: soc-client, bytes: 64}
  a4:
    about: the client reads the bucket from the soc, and the value from the host
    steps:
      - {op: read, path: client-soc, bytes: 64}
      - {op: read, path: client-host, bytes: 64}
  a5:
    about: the soc answers with the value
    steps:
      - {op: send, path: client-soc, bytes: 16}
      - {op: send, path: soc-client, bytes: 64}
