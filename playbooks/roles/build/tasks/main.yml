---
- name: Copy the sources
  ansible.builtin.script:
    cmd: "{{ nictune_sources | quote }} {{ nictune_work_dir }}/sources"
    executable: /bin/sh
  changed_when: true

- name: Build the probes and apps
  ansible.builtin.script:
    cmd: >-
      build.sh {{ nictune_work_dir }}/sources {{ run_build | quote }}
      {{ check_node.pkg_config_path | quote }}
    executable: /bin/sh
  changed_when: true
