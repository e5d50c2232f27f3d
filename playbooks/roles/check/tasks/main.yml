---
- name: Look for the build tools, the libraries and an earlier build
  piped:
    src: check.sh
    cmd: set -- {{ nictune_home | quote }} {{ nictune_source_id }}; eval "$(cat)"
  register: check_script
  changed_when: false

# A login script may print something first.
- name: Keep the answer
  ansible.builtin.set_fact:
    check_node: "{{ check_script.stdout_lines[-1] | from_json }}"
