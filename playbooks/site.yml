---
# Runs jobs. The harness writes the inventory, which gives each node these variables:
#   nictune_node          its role, CPUs and devices (docs/architecture.md); @JOB@ is the job's name
#   nictune_home          where builds are kept; empty for the user's cache
#   nictune_become        whether its programs run as root
#   nictune_run_dir       a new private folder in memory, for jobs, sockets and shared memory
#   nictune_work_dir      a new private folder on disk, for building
#   nictune_owns_run_dir  false where it uses another node's folders
#   nictune_has_journals  whether results are to be collected from it
#   nictune_own_file      a user's C file or program in the run folder's app/, or empty
#   check_node            optionally, what the role `check` has found before
# Everything goes through `raw` and our `piped`, so nodes need no Python.
- name: Run jobs on a testbed
  # Using a filter here loads them all once, where each task's process would load them again.
  hosts: "{{ 'all' | quote }}"
  any_errors_fatal: true
  roles:
    - role: check
      when: check_node is not defined
    - run
