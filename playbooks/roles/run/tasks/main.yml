---
- name: Name what is missing
  ansible.builtin.fail:
    msg: "packages are missing; as root, run: apt-get install {{ check_node.missing }}"
  when: check_node.missing | length > 0

- name: Run the jobs and leave nothing behind
  block:
    # This fails if either is there already, so neither can be another user's.
    - name: Make the folders
      ansible.builtin.raw: >-
        mkdir -m 700 {{ nictune_run_dir }} {{ nictune_work_dir }} &&
        if [ -d {{ check_node.build | quote }}/bin ]; then echo {{ nictune_run_dir }}; fi
      args:
        executable: /bin/sh
      when: nictune_owns_run_dir
      register: run_folders
      changed_when: true

    - name: Build
      ansible.builtin.import_role:
        name: build
      when: nictune_owns_run_dir and not run_is_built

    - name: Copy the jobs and the settings
      piped:
        src: "{{ nictune_files }}"
        cmd: tar -xmf - -C {{ nictune_run_dir }}
      when: nictune_owns_run_dir
      changed_when: true

    - name: Build a user's app
      ansible.builtin.import_role:
        name: own_app
      when: nictune_owns_run_dir and nictune_own_file | length > 0

    # All nodes run at once, and meet at the first client's coordinator.
    - name: Run the jobs
      ansible.builtin.raw: "{{ run_command | map('quote') | join(' ') }}"
      args:
        executable: /bin/sh
      become: "{{ nictune_become }}"
      loop: "{{ nictune_jobs }}"
      loop_control:
        break_when: run_program.rc | default(1) != 0
      register: run_program
      changed_when: true

  always:
    - name: Collect the results
      ansible.builtin.raw: echo; echo JOURNAL; cat {{ nictune_run_dir }}/{{ item.name }}.jsonl
      args:
        executable: /bin/sh
      loop: "{{ nictune_jobs }}"
      when: nictune_has_journals
      changed_when: false
      failed_when: false

    - name: Clean up
      ansible.builtin.raw: set -- {{ nictune_run_dir }} {{ nictune_work_dir }}; {{ nictune_clean_up }}
      args:
        executable: /bin/sh
      become: "{{ nictune_become }}"
      when: nictune_owns_run_dir
      changed_when: true
