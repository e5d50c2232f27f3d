capture_dependencies = [runtime, dependency('libpcap', version: '>=1.5')]
capture_library = static_library(
  'capture',
  files('capture.c', 'carrier.c', 'files.c', 'frame.c', 'line.c', 'link.c', 'load.c', 'replay.c'),
  dependencies: capture_dependencies,
  install: true,
)
install_headers('frame.h', subdir: 'apps/capture')
