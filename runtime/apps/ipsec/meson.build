ipsec_library = static_library(
  'ipsec',
  files('association.c', 'esp.c', 'gateway.c', 'traffic.c', 'tunnel.c'),
  link_with: capture_library,
  dependencies: capture_dependencies,
)
apps += {
  'ipsec': executable(
    'nictune-ipsec',
    'main.c',
    link_with: ipsec_library,
    dependencies: capture_dependencies,
    install: true,
  ),
}
