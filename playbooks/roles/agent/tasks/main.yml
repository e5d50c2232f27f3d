---
- name: Name what is missing
  ansible.builtin.fail:
    msg: "packages are missing; as root, run: apt-get install {{ check_node.missing }}"
  when: check_node.missing | length > 0

- name: Start the agent, or leave nothing behind
  block:
    # This fails if either is there already, so neither can be another user's.
    - name: Make the agent's folders
      piped:
        src: "{{ nictune_files }}"
        cmd: >-
          mkdir -m 700 {{ nictune_run_dir }} {{ nictune_work_dir }} &&
          tar -xmf - -C {{ nictune_run_dir }}
      changed_when: true

    - name: Build
      ansible.builtin.import_role:
        name: build
      when: not check_node.built

    - name: Start the agent
      ansible.builtin.raw: >-
        sh {{ nictune_run_dir }}/agent.sh {{ nictune_run_dir }} {{ nictune_work_dir }}
        {{ run_build | quote }}/bin {{ nictune_node | to_json | quote }}
      args:
        executable: /bin/sh
      become: "{{ nictune_become }}"
      changed_when: true

  rescue:
    - name: Clean up
      ansible.builtin.raw: rm -rf {{ nictune_run_dir }} {{ nictune_work_dir }}
      args:
        executable: /bin/sh
      changed_when: true
