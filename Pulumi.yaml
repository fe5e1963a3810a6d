name: gkenap
description: A GKE cluster with node auto-provisioning, Kueue and JobSet
runtime:
  name: python
  options:
    toolchain: pip
    virtualenv: .venv
