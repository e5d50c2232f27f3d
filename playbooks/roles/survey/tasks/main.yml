---
# As the probes' own user, since limits such as memlock belong to the launched process.
- name: Survey the node
  piped:
    src: survey.sh
    cmd: set -- {{ nictune_survey_arguments | map('quote') | join(' ') }}; eval "$(cat)"
  become: "{{ nictune_become }}"
  changed_when: false
