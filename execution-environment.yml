---
# An image for AWX: `ansible-galaxy collection build && ansible-builder build --tag coresplit-ee`.
version: 3
images:
  base_image:
    name: fedora:42
dependencies:
  python_interpreter:
    package_system: python3
  ansible_core:
    package_pip: ansible-core>=2.17,<2.20
  ansible_runner:
    package_pip: ansible-runner
  system:
    - openssh-clients
  galaxy:
    collections:
      - name: collection/coresplit-aio-2.0.0.tar.gz
        type: file
additional_build_files:
  - src: coresplit-aio-2.0.0.tar.gz
    dest: collection
