---
- name: Copy the app's files
  piped:
    src: "{{ nictune_files }}"
    cmd: >-
      mkdir -m 700 {{ nictune_run_dir }} {{ nictune_work_dir }} &&
      tar -xmf - -C {{ nictune_run_dir }}
  changed_when: true

- name: Build a user's app
  ansible.builtin.import_role:
    name: own_app
  when: nictune_own_file | length > 0
