test(
  'test_esp',
  executable(
    'test_esp',
    'test_esp.c',
    include_directories: internal_headers,
    link_with: [support, ipsec_library],
    dependencies: [capture_dependencies, cmocka],
  ),
  timeout: 300,
  is_parallel: false,
)
