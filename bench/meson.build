executable(
  'nictune-bench',
  'actors.c',
  'bare_acl.c',
  'echo.c',
  'engine.c',
  'main.c',
  'replay.c',
  'stopwatch.c',
  'streams.c',
  link_with: [firewall_library, kv_library],
  dependencies: capture_dependencies,
  install: true,
)
executable(
  'nictune-bare-kv',
  'bare_kv.c',
  link_with: kv_library,
  dependencies: runtime,
  install: true,
)
