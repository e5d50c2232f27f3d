---
- name: Copy the sources
  piped:
    src: "{{ nictune_sources }}"
    cmd: mkdir {{ nictune_work_dir }}/sources && tar -xmf - -C {{ nictune_work_dir }}/sources
  changed_when: true

- name: Build the probes and apps
  piped:
    src: build.sh
    cmd: >-
      set -- {{ nictune_work_dir }}/sources {{ run_build | quote }}
      {{ check_node.pkg_config_path | quote }}; eval "$(cat)"
  changed_when: true
