---
# As the probes' own user, since limits such as memlock belong to the launched process.
- name: Survey the node
  ansible.builtin.script:
    cmd: survey.sh {{ nictune_survey_arguments | map('quote') | join(' ') }}
    executable: /bin/sh
  become: "{{ nictune_become }}"
  changed_when: false
