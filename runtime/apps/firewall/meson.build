firewall_library = static_library(
  'firewall',
  files('classifier.c', 'filter.c', 'rules.c', 'traffic.c'),
  link_with: capture_library,
  dependencies: capture_dependencies,
)
apps += {
  'firewall': executable(
    'nictune-firewall',
    'main.c',
    link_with: firewall_library,
    dependencies: capture_dependencies,
    install: true,
  ),
}
