---
namespace: coresplit
name: aio
version: 2.0.0
description: Split a Kubernetes host's cores between platform and applications, without a reboot, and prove it.
readme: README.md
authors:
  - The coresplit.aio maintainers
license:
  - GPL-3.0-or-later
tags: [linux, system, infrastructure, kubernetes, edge, cpu, starlingx]
dependencies: {}
build_ignore:
  - .*
  - "*.tar.gz"
  - "*/__pycache__"
  - Makefile
  - ansible.cfg
  - extensions
  - pyproject.toml
  - tests
