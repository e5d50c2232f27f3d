---
# Looks at every node, and goes on when one is lost. It changes nothing without nictune_install.
- name: Survey the nodes
  # Using a filter here loads them all once, where each task's process would load them again.
  hosts: "{{ 'all' | quote }}"
  strategy: free # noqa: run-once[play]
  roles:
    - check
    - role: install
      when: nictune_install and check_node.missing | length > 0
    - survey
