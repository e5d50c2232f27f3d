---
- name: Install the missing packages
  ansible.builtin.raw: >-
    apt-get -qq update; DEBIAN_FRONTEND=noninteractive
    apt-get -qq install -y --no-install-recommends {{ check_node.missing }}
  args:
    executable: /bin/sh
  become: "{{ not check_node.is_root }}"
  changed_when: true

- name: Check again
  ansible.builtin.include_role:
    name: check
