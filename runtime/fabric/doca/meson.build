# Defines `doca_sources`, `doca_args` and `doca_libraries`, which are empty without DOCA. The tests
# build `doca_core_sources` and all of `doca_engines` against their double.
doca_core_sources = files(
  'context.c',
  'device.c',
  'dma.c',
  'memory.c',
  'queue.c',
  'span.c',
  'tasks.c',
)
doca_engines = {
  'aes_gcm': files('aes_gcm.c'),
  'compress': files('compress.c'),
  'sha': files('sha.c'),
}
doca_sources = []
doca_args = []
doca_libraries = []

# Some installations have one pkg-config file, `doca`, for all their libraries. It is looked up
# apart, because Meson caches what dependency('a', 'b') finds under both names.
doca_options = {'version': '>=2.9', 'method': 'pkg-config', 'include_type': 'system'}
doca_packages = {}
foreach name : ['common', 'dma'] + doca_engines.keys()
  package = dependency('', required: false)
  foreach candidate : ['doca-' + name.replace('_', '-'), 'doca']
    if not package.found() and get_option('doca').allowed()
      package = dependency(candidate, required: false, kwargs: doca_options)
    endif
  endforeach
  doca_packages += {name: package}
endforeach
doca_common = doca_packages['common']
doca_dma = doca_packages['dma']
get_option('doca').require(
  doca_common.found() and doca_dma.found(),
  error_message: 'pkg-config finds no doca-common and doca-dma of 2.9 or later',
)

if doca_common.found() and doca_dma.found()
  compiler = meson.get_compiler('c')
  doca_sources += doca_core_sources
  doca_args += ['-DNT_HAS_DOCA', '-DDOCA_ALLOW_EXPERIMENTAL_API']
  doca_libraries += [doca_common, doca_dma]
  if compiler.has_function('doca_mmap_enable_thread_safety', dependencies: doca_common)
    doca_args += '-DNT_HAS_DOCA_THREAD_SAFETY'
  endif
  foreach name, source : doca_engines
    symbol = 'doca_' + name + '_create'
    engine = doca_packages[name]
    if engine.found() and compiler.has_function(symbol, dependencies: [engine, doca_common])
      doca_sources += source
      doca_args += '-DNT_HAS_DOCA_' + name.to_upper()
      doca_libraries += engine
    endif
  endforeach
endif
