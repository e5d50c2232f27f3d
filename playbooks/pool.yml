---
# Starts a pool's agents, or sends them an app's files. Each node has these variables:
#   nictune_node       the agent's description (docs/architecture.md); not for an app
#   nictune_files      an archive to unpack in its run folder
#   nictune_run_dir    a new private folder in memory, for the agent or the app
#   nictune_work_dir   a new private folder on disk, for building
#   nictune_own_file   for an app: a user's C file or program in the run folder's app/, or empty
#   nictune_home, nictune_become   as in site.yml
- name: Set up a pool's nodes
  hosts: all
  vars:
    run_build: "{{ check_node.build }}"
  roles:
    - role: check
      when: nictune_node is defined or nictune_own_file | length > 0
    - role: agent
      when: nictune_node is defined
    - role: pool_app
      when: nictune_node is not defined
