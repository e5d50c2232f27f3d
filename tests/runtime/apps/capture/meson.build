test(
  'test_frame',
  executable(
    'test_frame',
    'test_frame.c',
    include_directories: internal_headers,
    link_with: capture_library,
    dependencies: [capture_dependencies, cmocka],
  ),
  timeout: 300,
)
