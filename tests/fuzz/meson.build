targets = ['channel', 'control', 'logs', 'memcached', 'mesh', 'orders', 'packets', 'tables']
has_fuzzer = meson.get_compiler('c').get_id() == 'clang' and get_option('b_sanitize').contains('address')

# Elsewhere they are only described, for the linter.
fuzz_library = static_library(
  'fuzz',
  files('fuzz.c', 'json.c', 'script.c'),
  include_directories: internal_headers,
  dependencies: [runtime, cmocka],
  build_by_default: false,
)
foreach name : targets
  executable(
    'fuzz_' + name,
    name + '.c',
    include_directories: internal_headers,
    link_whole: fuzz_library,
    link_with: [
      support,
      kv_library,
      pipelines_library,
      rkv_library,
      tenants_library,
      txn_library,
    ],
    link_args: ['-fsanitize=fuzzer', '-Wl,--wrap=fsync,--wrap=fdatasync']
    + (name == 'tables' ? ['-Wl,--wrap=rkv_hash'] : []),
    dependencies: [pipelines_dependencies, cmocka],
    build_by_default: has_fuzzer,
  )
endforeach
