txn_sources = files(
  'checkpointer.c',
  'coordinator.c',
  'coordinator_log.c',
  'evaluate.c',
  'files.c',
  'load.c',
  'logger.c',
  'parse.c',
  'participant.c',
  'recovery.c',
  'segments.c',
  'store.c',
  'table.c',
  'transaction.c',
  'txn.c',
)
txn_library = static_library('txn', txn_sources, dependencies: runtime)
apps += {
  'txn': executable(
    'nictune-txn',
    'main.c',
    link_with: txn_library,
    dependencies: runtime,
    install: true,
  ),
}
