tenants_library = static_library(
  'tenants',
  files('antagonists.c', 'ipv4.c', 'kv.c', 'requests.c', 'traffic.c', 'vswitch.c'),
  include_directories: include_directories('../..'),
  link_with: kv_library,
  dependencies: runtime,
)
# A user's tenant is a library that calls into the program.
apps += {
  'tenants': executable(
    'nictune-tenants',
    'main.c',
    include_directories: include_directories('../..'),
    link_with: tenants_library,
    link_whole: runtime_library,
    export_dynamic: true,
    dependencies: runtime,
    install: true,
  ),
}
