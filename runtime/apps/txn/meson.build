# The tests build these again, with planted bugs.
txn_protocol = files('logger.c', 'recovery.c', 'transaction.c', 'txn.c')
txn_sources = files(
  'checkpointer.c',
  'coordinator.c',
  'coordinator_log.c',
  'evaluate.c',
  'files.c',
  'load.c',
  'parse.c',
  'participant.c',
  'segments.c',
  'store.c',
  'table.c',
)
txn_library = static_library('txn', txn_protocol, txn_sources, dependencies: runtime)
apps += {
  'txn': executable(
    'nictune-txn',
    'main.c',
    link_with: txn_library,
    dependencies: runtime,
    install: true,
  ),
}
