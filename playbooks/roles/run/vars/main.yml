---
run_is_built: "{{ nictune_run_dir in run_folders.stdout | default('') }}"

run_build: >-
  {{ check_node.build if run_is_built or nictune_keeps_build else nictune_work_dir ~ '/build' }}

run_command:
  - timeout
  - --foreground
  - --signal=KILL
  - "{{ item.timeout_s }}"
  - "{{ run_build }}/bin/nictune-guard"
  - "{{ nictune_run_dir }}"
  - "{{ nictune_lease_s }}"
  - >-
    {{ nictune_work_dir if item.program == 'app' else run_build ~ '/bin'
    }}/nictune-{{ item.program }}
  - "{{ nictune_node | to_json | replace('@JOB@', item.name) }}"
  - "{{ nictune_run_dir }}/jobs.json"
  - "{{ item.name }}"
