pipelines_dependencies = [capture_dependencies, meson.get_compiler('c').find_library('http_parser')]
pipelines_library = static_library(
  'pipelines',
  files(
    'balancer.c',
    'detection.c',
    'firewall.c',
    'gateway.c',
    'ipcomp.c',
    'monitor.c',
    'screen.c',
    'user_plane.c',
  ),
  link_with: [traffic_library, firewall_library, ipsec_library],
  dependencies: pipelines_dependencies,
)
apps += {
  'pipelines': executable(
    'nictune-pipelines',
    'main.c',
    link_with: pipelines_library,
    dependencies: pipelines_dependencies,
    install: true,
  ),
}
