analytics_library = static_library(
  'analytics',
  files(
    'analytics.c',
    'counter.c',
    'filter.c',
    'load.c',
    'pattern.c',
    'ranker.c',
    'ranking.c',
    'text.c',
    'window.c',
  ),
  dependencies: [runtime, dependency('libpcre2-8', version: '>=10.36', include_type: 'system')],
  install: true,
)
install_headers(
  files('analytics.h', 'pattern.h', 'ranking.h', 'tally.h', 'window.h'),
  subdir: 'apps/analytics',
)
apps += {
  'analytics': executable(
    'nictune-analytics',
    'main.c',
    link_with: analytics_library,
    dependencies: runtime,
    install: true,
  ),
}
