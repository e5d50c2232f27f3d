test(
  'test_counting',
  executable(
    'test_counting',
    'test_counting.c',
    include_directories: internal_headers,
    link_with: analytics_library,
    link_args: '-Wl,--wrap=nt_object_new,--wrap=nt_object_read,--wrap=nt_object_write',
    dependencies: [runtime, cmocka],
  ),
  timeout: 300,
  is_parallel: false,
)

# The Python tests run it, with a card.
executable(
  'simulate_analytics',
  'simulate_analytics.c',
  include_directories: internal_headers,
  link_with: [support, analytics_library],
  link_args: '-Wl,--wrap=nt_message_new,--wrap=nt_reply',
  dependencies: [runtime, cmocka],
)
