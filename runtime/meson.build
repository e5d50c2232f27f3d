# Ubuntu 22.04, which BlueFields run, has none for Arm.
vectorscan = dependency('libhs', include_type: 'system', required: false)
libraries = [
  dependency('libdpdk', version: '>=22.11', include_type: 'system'),
  dependency('hwloc'),
  dependency('jansson', version: '>=2.11'),
  dependency('libcrypto', version: '>=3'),
  vectorscan,
  dependency('libibverbs', version: '>=1.11'),
  dependency('libisal'),
  dependency('libxxhash', version: '>=0.8').partial_dependency(compile_args: true),
  dependency('threads'),
  meson.get_compiler('c').find_library('m'),
]
public_headers = include_directories('include')
regex = declare_dependency()
if vectorscan.found()
  regex = declare_dependency(sources: 'fabric/core/regex.c', compile_args: '-DNT_HAS_VECTORSCAN')
endif
subdir('fabric/doca')

runtime_library = static_library(
  'nictune',
  files(
    'accel/accel.c',
    'actors/bridge.c',
    'actors/courier.c',
    'actors/credit.c',
    'actors/drr.c',
    'actors/groups.c',
    'actors/heap.c',
    'actors/mailbox.c',
    'actors/manager.c',
    'actors/message.c',
    'actors/migration.c',
    'actors/migration_source.c',
    'actors/migration_target.c',
    'actors/object.c',
    'actors/placement.c',
    'actors/port.c',
    'actors/report.c',
    'actors/side.c',
    'actors/telemetry.c',
    'actors/tickets.c',
    'actors/turn.c',
    'actors/watchdog.c',
    'actors/worker.c',
    'channel/channel.c',
    'channel/reader.c',
    'channel/writer.c',
    'fabric/conn_port.c',
    'fabric/core/copy.c',
    'fabric/core/crypto.c',
    'fabric/core/deflate.c',
    'fabric/core/queue.c',
    'fabric/dpdk/compressdev.c',
    'fabric/dpdk/cryptodev.c',
    'fabric/dpdk/dmadev.c',
    'fabric/dpdk/drain.c',
    'fabric/dpdk/eal.c',
    'fabric/dpdk/eal_args.c',
    'fabric/dpdk/frame.c',
    'fabric/dpdk/hugepages.c',
    'fabric/dpdk/lookaside.c',
    'fabric/dpdk/netdev.c',
    'fabric/dpdk/nic.c',
    'fabric/dpdk/nic_conf.c',
    'fabric/dpdk/nic_facts.c',
    'fabric/dpdk/nic_io.c',
    'fabric/dpdk/nic_peer.c',
    'fabric/dpdk/port.c',
    'fabric/dpdk/steer.c',
    'fabric/fabric.c',
    'fabric/memory.c',
    'fabric/posix/counters.c',
    'fabric/posix/describe.c',
    'fabric/posix/disk.c',
    'fabric/posix/file.c',
    'fabric/posix/memory.c',
    'fabric/posix/pause.c',
    'fabric/posix/system.c',
    'fabric/posix/watch.c',
    'fabric/provider.c',
    'fabric/queue.c',
    'fabric/sim/card.c',
    'fabric/sim/conn.c',
    'fabric/sim/disk.c',
    'fabric/sim/engines.c',
    'fabric/sim/events.c',
    'fabric/sim/hardware.c',
    'fabric/sim/memory.c',
    'fabric/sim/mesh.c',
    'fabric/sim/nic.c',
    'fabric/sim/node.c',
    'fabric/sim/sim.c',
    'fabric/sim/stream.c',
    'fabric/sim/table.c',
    'fabric/sim/workers.c',
    'fabric/socket/mesh.c',
    'fabric/socket/stream.c',
    'fabric/verbs/conn.c',
    'fabric/verbs/device.c',
    'fabric/verbs/find.c',
    'fabric/verbs/post.c',
    'fabric/verbs/status.c',
    'flow/cache.c',
    'flow/feed.c',
    'flow/flow.c',
    'flow/lock.c',
    'flow/packet.c',
    'flow/profile.c',
    'measure/hist.c',
    'measure/load.c',
    'node/agent.c',
    'node/coordinator.c',
    'node/journal.c',
    'node/link.c',
    'node/main.c',
    'node/metrics.c',
    'node/node.c',
    'node/peers.c',
    'node/resources.c',
    'node/run.c',
    'node/simulate.c',
    'node/sweep.c',
    'service/client.c',
    'service/gate.c',
    'service/line_gate.c',
    'service/service.c',
    'tuning/tuning.c',
    'util/base.c',
    'util/log.c',
    'util/payload.c',
    'util/udp.c',
  ),
  doca_sources,
  c_args: doca_args,
  include_directories: public_headers,
  dependencies: [libraries, regex, doca_libraries],
  install: true,
)
install_subdir('include/nictune', install_dir: get_option('includedir'))
packages = ['libdpdk', 'hwloc', 'jansson', 'libcrypto', 'libibverbs', 'libisal', 'libpcre2-8']
foreach package : [vectorscan] + doca_libraries
  packages += package.found() ? [package.name()] : []
endforeach
configure_file(
  input: 'nictune.pc.in',
  output: 'nictune.pc',
  configuration: {'REQUIRES': ', '.join(packages)},
  install_dir: get_option('libdir') / 'pkgconfig',
)
runtime = declare_dependency(
  link_with: runtime_library,
  include_directories: public_headers,
  dependencies: libraries,
)

kv_library = static_library(
  'kv',
  files(
    'apps/kv/chain.c',
    'apps/kv/client.c',
    'apps/kv/front.c',
    'apps/kv/hot.c',
    'apps/kv/protocol.c',
    'apps/kv/reply.c',
    'apps/kv/request.c',
    'apps/kv/sample.c',
    'apps/kv/store.c',
    'apps/kv/table.c',
    'apps/kv/tcp.c',
    'apps/kv/udp.c',
  ),
  dependencies: runtime,
  install: true,
)
install_headers(
  files('apps/kv/kv.h', 'apps/kv/protocol.h', 'apps/kv/table.h'),
  subdir: 'apps/kv',
)
replicate_library = static_library(
  'replicate',
  files(
    'apps/replicate/chain/backup.c',
    'apps/replicate/chain/chain.c',
    'apps/replicate/chain/crew.c',
    'apps/replicate/chain/forwarder.c',
    'apps/replicate/chain/hop.c',
    'apps/replicate/chain/line.c',
    'apps/replicate/chain/mix.c',
    'apps/replicate/chain/writer.c',
    'apps/replicate/original.c',
    'apps/replicate/relay.c',
    'apps/replicate/replica.c',
    'apps/replicate/sink.c',
    'apps/replicate/source.c',
    'apps/replicate/wire.c',
  ),
  dependencies: runtime,
)
rkvs_library = static_library(
  'rkvs',
  files(
    'apps/rkvs/bench.c',
    'apps/rkvs/client.c',
    'apps/rkvs/index.c',
    'apps/rkvs/keys.c',
    'apps/rkvs/lane.c',
    'apps/rkvs/plan.c',
    'apps/rkvs/record.c',
    'apps/rkvs/serve.c',
    'apps/rkvs/server.c',
    'apps/rkvs/store.c',
  ),
  dependencies: runtime,
)

apps = {}
foreach name, app : {'kv': kv_library, 'replicate': replicate_library, 'rkvs': rkvs_library}
  program = executable(
    'nictune-' + name,
    'apps' / name / 'main.c',
    link_with: app,
    dependencies: runtime,
    install: true,
  )
  apps += {name: program}
endforeach
executable('nictune-guard', 'guard/guard.c', install: true)

# Each of these defines NAME_library and adds its program to `apps`.
foreach name : ['analytics', 'capture', 'firewall', 'ipsec', 'rkv', 'txn']
  subdir('apps' / name)
endforeach
