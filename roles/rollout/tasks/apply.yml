---
- name: Record the declaration, or undo an area that is no longer managed
  coresplit.aio.cpu_split_state:
    declaration: "{{ _coresplit_steps.state.declaration | default(omit) }}"
    layout: "{{ _coresplit_steps.state.layout | default(omit) }}"
    only: "{{ _coresplit_steps.state.only | default(omit) }}"
    step: "{{ _coresplit_steps.state.step | default(omit) }}"
  register: _coresplit_result_state
