---
- name: Write the message of the day
  coresplit.aio.cpu_split_state:
    step: "{{ _coresplit_steps.motd.step }}"
  when: "'motd' in _coresplit_steps"
