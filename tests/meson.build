cmocka = dependency('cmocka')
internal_headers = include_directories('../runtime')
support = static_library(
  'support',
  'runtime/actors/gossip.c',
  'runtime/cluster.c',
  'runtime/support.c',
  include_directories: internal_headers,
  dependencies: [runtime, cmocka],
)
subdir('doca')

link_args = {
  'runtime/apps/test_chain': ['-Wl,--wrap=nt_run_conn,--wrap=nt_run_export,--wrap=nt_run_import'],
  'runtime/test_counters': ['-Wl,--wrap=ioctl'],
  'runtime/test_queue': ['-Wl,--wrap=rte_dma_info_get'],
}
foreach path : [
  'runtime/actors/test_messages',
  'runtime/actors/test_migration',
  'runtime/actors/test_objects',
  'runtime/actors/test_scheduler',
  'runtime/actors/test_streaks',
  'runtime/apps/test_chain',
  'runtime/apps/test_kv',
  'runtime/apps/test_replicate',
  'runtime/apps/test_rkvs',
  'runtime/test_channel',
  'runtime/test_counters',
  'runtime/test_eal_args',
  'runtime/test_flow_cache',
  'runtime/test_frames',
  'runtime/test_measure',
  'runtime/test_nic',
  'runtime/test_queue',
  'runtime/test_sweep',
  'runtime/test_tenants',
]
  name = path.split('/')[-1]
  program = executable(
    name,
    path + '.c',
    include_directories: internal_headers,
    link_with: [support, kv_library, replicate_library, rkvs_library, tenants_library],
    link_args: link_args.get(path, []),
    dependencies: [runtime, cmocka],
  )
  test(name, program, timeout: 300, is_parallel: false)
endforeach

# The Python tests build it as a user would. This is for the linter.
executable('unruly', 'runtime/actors/unruly.c', dependencies: runtime, build_by_default: false)

# The Python tests run it, with a card.
executable(
  'simulate_migrations',
  'runtime/actors/simulate_migrations.c',
  include_directories: internal_headers,
  link_with: support,
  dependencies: [runtime, cmocka],
)

conformance = executable(
  'test_conformance',
  files(
    'runtime/conformance/conns.c',
    'runtime/conformance/engines.c',
    'runtime/conformance/links.c',
    'runtime/conformance/main.c',
    'runtime/conformance/transfers.c',
  ),
  include_directories: internal_headers,
  link_with: support,
  dependencies: [doca_double, runtime, cmocka],
)
# The Python tests run it for `verbs`, in the softroce guest.
foreach backend : ['core', 'dpdk', 'socket', 'doca-bluefield2', 'doca-bluefield3']
  test('conformance of ' + backend, conformance, args: backend, timeout: 300, is_parallel: false)
endforeach

foreach name : ['test_doca', 'test_doca_double']
  program = executable(
    name,
    'runtime' / name + '.c',
    include_directories: internal_headers,
    link_with: support,
    dependencies: [doca_double, runtime, cmocka],
  )
  test(name, program, timeout: 300, is_parallel: false)
endforeach

# For the softroce guest, where the double runs beside real verbs.
foreach name, program : {'probe': probe, 'replicate': apps['replicate']}
  executable(
    'nictune-' + name + '-doca',
    objects: program.extract_all_objects(recursive: false),
    link_with: replicate_library,
    dependencies: [doca_double, runtime],
  )
endforeach

# No test runs the planted bugs sanitized.
plants_bugs = get_option('b_sanitize') == 'none'
foreach name : ['analytics', 'capture', 'ipsec', 'rkv', 'txn']
  subdir('runtime/apps' / name)
endforeach

subdir('fuzz')

# For the linter. The Python tests build them as a user would.
static_library(
  'users_files',
  files('flow/relay.c', 'flow/replay.c', 'pool/sealed.c', 'tenants/unruly.c'),
  dependencies: runtime,
  build_by_default: false,
)

# The Python tests run it in simulations, and submit its source to a pool.
executable(
  'checked_pipeline',
  'pool/checked.c',
  link_with: traffic_library,
  dependencies: capture_dependencies,
)
