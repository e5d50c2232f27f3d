rkv_history = static_library('rkv_history', 'history.c', dependencies: runtime)
foreach name : ['test_linearizability', 'test_lsm', 'test_skiplist']
  program = executable(
    name,
    name + '.c',
    include_directories: internal_headers,
    link_with: [support, rkv_history, rkv_library],
    dependencies: [runtime, cmocka],
  )
  test(name, program, timeout: 300, is_parallel: false)
endforeach

# The Python tests run these, with a card. Only the second has the planted bugs.
rkv_with_bugs = static_library(
  'rkv_with_bugs',
  rkv_sources,
  c_args: '-DRKV_PLANTS_BUGS',
  link_with: kv_library,
  dependencies: runtime,
  build_by_default: false,
)
rkv_simulation = static_library(
  'rkv_simulation',
  files('clients.c', 'simulate_rkv.c'),
  include_directories: internal_headers,
  dependencies: [runtime, cmocka],
)
foreach name, app : {'simulate_rkv': rkv_library, 'simulate_rkv_bugs': rkv_with_bugs}
  executable(
    name,
    objects: rkv_simulation.extract_all_objects(recursive: false),
    link_with: [support, rkv_history, app],
    dependencies: [runtime, cmocka],
    build_by_default: plants_bugs or name == 'simulate_rkv',
  )
endforeach
