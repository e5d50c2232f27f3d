---
# Looks at every node, and goes on when one is lost. It changes nothing without nictune_install.
- name: Survey the nodes
  hosts: all
  strategy: free # noqa: run-once[play]
  roles:
    - check
    - role: install
      when: nictune_install and check_node.missing | length > 0
    - survey
