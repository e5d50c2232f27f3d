txn_simulation = static_library(
  'txn_simulation',
  files('clients.c', 'history.c', 'simulate_txn.c'),
  include_directories: internal_headers,
  dependencies: runtime,
)
txn_with_bugs = static_library(
  'txn_with_bugs',
  txn_protocol,
  c_args: '-DTXN_PLANTS_BUGS',
  dependencies: runtime,
  build_by_default: false,
)

# The Python tests run these with a card, and test_log too.
foreach name, app : {'simulate_txn': [], 'simulate_txn_with_bugs': txn_with_bugs}
  executable(
    name,
    objects: txn_simulation.extract_all_objects(recursive: false),
    link_whole: app,
    link_with: [support, txn_library],
    dependencies: [runtime, cmocka],
    build_by_default: plants_bugs or name == 'simulate_txn',
  )
endforeach

foreach name, source : {
  'test_line_gate': '../../test_line_gate.c',
  'test_log': '../../test_log.c',
  'test_mesh': '../../test_mesh.c',
  'test_txn_history': 'test_history.c',
  'test_txn_language': 'test_language.c',
  'test_txn_store': 'test_store.c',
}
  program = executable(
    name,
    source,
    include_directories: internal_headers,
    link_with: [support, txn_library, txn_simulation],
    dependencies: [runtime, cmocka],
  )
  test(name, program, timeout: 300, is_parallel: false)
endforeach
