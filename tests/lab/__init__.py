"""Real Kubernetes hosts in QEMU guests, for the collection's scenarios. See docs/lab.md."""
