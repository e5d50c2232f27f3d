apps += {
  'pipelines': executable(
    'nictune-pipelines',
    files(
      'balancer.c',
      'detection.c',
      'firewall.c',
      'gateway.c',
      'ipcomp.c',
      'main.c',
      'monitor.c',
      'screen.c',
      'user_plane.c',
    ),
    link_with: [traffic_library, firewall_library, ipsec_library],
    dependencies: [capture_dependencies, meson.get_compiler('c').find_library('http_parser')],
    install: true,
  ),
}
