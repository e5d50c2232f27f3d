# The provider, built against the double. Linked whole and first, its provider.c takes the place of
# the runtime's, so a program with it never reaches a real DOCA.
double_headers = include_directories('include')
double_sources = doca_core_sources + files(
  '../../runtime/fabric/provider.c',
  'aes_gcm.c',
  'buf.c',
  'bus.c',
  'compress.c',
  'context.c',
  'device.c',
  'dma.c',
  'mmap.c',
  'settings.c',
  'sha.c',
  'task.c',
  'work.c',
)
double_args = ['-DNT_HAS_DOCA', '-DNT_HAS_DOCA_THREAD_SAFETY']
foreach name, source : doca_engines
  double_sources += source
  double_args += '-DNT_HAS_DOCA_' + name.to_upper()
endforeach

doca_double = declare_dependency(
  link_whole: static_library(
    'doca_double',
    double_sources,
    c_args: double_args,
    include_directories: [double_headers, internal_headers],
    dependencies: runtime,
  ),
  include_directories: double_headers,
)
