---
# Ends or starts a pool's agents, or sends them an app's files. Each node has these variables:
#   nictune_steps      some of end, start and send
#   nictune_old_dirs   to end: the folders of the agent, which exits without them
#   nictune_node       to start: the agent's description (docs/architecture.md)
#   nictune_own_file   to send: a user's C file or program in the run folder's app/, or empty
#   nictune_files      an archive to unpack in the run folder
#   nictune_run_dir    a new private folder in memory, for the agent or the app
#   nictune_work_dir   a new private folder on disk, for building
#   nictune_home, nictune_become   as in site.yml
- name: Set up a pool's nodes
  hosts: "{{ 'all' | quote }}" # As in site.yml.
  vars:
    run_build: "{{ check_node.build }}"
  pre_tasks:
    - name: End the agent
      ansible.builtin.raw: rm -rf {{ nictune_old_dirs | map('quote') | join(' ') }}
      args:
        executable: /bin/sh
      become: "{{ nictune_become }}"
      when: "'end' in nictune_steps"
      changed_when: true
  roles:
    - role: check
      when: "'start' in nictune_steps or nictune_own_file | default('') | length > 0"
    - role: agent
      when: "'start' in nictune_steps"
    - role: pool_app
      when: "'send' in nictune_steps"
