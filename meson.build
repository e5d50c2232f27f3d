project(
  'nictune',
  'c',
  meson_version: '>=0.61',
  default_options: ['c_std=gnu11', 'warning_level=2', 'buildtype=release'],
)

add_project_arguments(
  '-D_GNU_SOURCE',
  '-DALLOW_EXPERIMENTAL_API',
  # The libraries are built as PIC, and none of a file's own functions would be inlined.
  '-fno-semantic-interposition',
  '-Wshadow',
  '-Wno-unused-parameter',
  language: 'c',
)
if get_option('tests')
  add_project_arguments('-isystem' + meson.current_source_dir() / 'tests/include', language: 'c')
endif

subdir('runtime')
subdir('probes')
subdir('bench')
if get_option('tests')
  subdir('tests')
endif
