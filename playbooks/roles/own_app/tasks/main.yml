---
- name: Build the app
  piped:
    src: own_app.sh
    cmd: >-
      cd {{ nictune_run_dir }}/app && set -- {{ run_build | quote }}
      {{ check_node.pkg_config_path | quote }} {{ nictune_work_dir }}/nictune-app
      ./{{ nictune_own_file | quote }} && eval "$(cat)"
  changed_when: true
