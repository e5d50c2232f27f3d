rkv_sources = files(
  'app.c',
  'commands.c',
  'compaction.c',
  'consensus.c',
  'election.c',
  'entries.c',
  'journal.c',
  'lookup.c',
  'lsm.c',
  'manifest.c',
  'memtable.c',
  'merge.c',
  'outcomes.c',
  'recovery.c',
  'replication.c',
  'requests.c',
  'skiplist.c',
  'sstable.c',
  'sstable_writer.c',
  'tables.c',
  'transfer.c',
)
rkv_library = static_library('rkv', rkv_sources, link_with: kv_library, dependencies: runtime)
apps += {
  'rkv': executable(
    'nictune-rkv',
    'main.c',
    link_with: rkv_library,
    dependencies: runtime,
    install: true,
  ),
}
