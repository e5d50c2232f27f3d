traffic_library = static_library(
  'traffic',
  files('load.c', 'replay.c', 'sockets.c', 'traffic.c'),
  link_with: capture_library,
  dependencies: capture_dependencies,
  install: true,
)
