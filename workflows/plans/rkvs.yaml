# A get of the disaggregated key-value store (off-path paper, 5.2) under YCSB C: 100,000 values of
# 64 B, with Zipfian keys.
#
# The index takes 3.6 MB, and 6 % of the keys are in a second bucket. The soc has copies of the
# hottest tenth, which get 80 % of the requests. A message has a header of 16 B. Each core_us is the
# app's own count of its instructions, at an assumed 0.4 ns each. Only answers on one connection
# share a doorbell. It has 32 gets in flight, and in a mix about a quarter of them go to the soc.
function: rkvs
goal: throughput
rank_by: latency
limits: {host.cores: 0}
alternatives:
  a1:
    about: the client reads bucket and value from the host
    steps:
      - &draw {op: compute, path: client, core_us: 0.12, waits: false}
      - {op: read, path: client-host, bytes: 64, count: 1.06, core_us: 0.03}
      - &value {op: read, path: client-host, bytes: 64, core_us: 0.02}
  a2:
    about: the soc fetches bucket and value from the host
    steps:
      - *draw
      - &ask {op: send, path: client-soc, bytes: 16, core_us: 0.03}
      - {op: dma_read, path: soc-host, bytes: 64, count: 1.06, core_us: 0.04}
      - &fetch {op: dma_read, path: soc-host, bytes: 64, core_us: 0.03}
      - &answer {op: send, path: soc-client, bytes: 80, batch: 8, core_us: 0.02}
  a3:
    about: the soc searches its own index, and fetches the value from the host
    steps:
      - *draw
      - *ask
      - &search {op: load, path: soc, bytes: 3600000, count: 1.06, core_us: 0.02}
      - *fetch
      - *answer
  a4:
    about: the client reads the bucket from the soc, and the value from the host
    steps:
      - *draw
      - {op: read, path: client-soc, bytes: 64, count: 1.06, core_us: 0.03}
      - *value
  a5:
    about: the soc answers with its copy, or else with the address for a read
    steps:
      - *draw
      - *ask
      - *search
      - {op: load, path: soc, bytes: 650000, count: 0.8, core_us: 0.02}
      - {op: send, path: soc-client, bytes: 80, count: 0.8, batch: 8, core_us: 0.02}
      - {op: send, path: soc-client, bytes: 16, count: 0.2, batch: 8, core_us: 0.02}
      - {op: read, path: client-host, bytes: 64, count: 0.2, core_us: 0.02}
