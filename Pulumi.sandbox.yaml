# The stack of `make demo`. Its versions are the ones that the sandbox builds.
config:
  gcp:project: sandbox
  gkenap:cluster:
    name: sandbox
    location: us-central1-a
    deletion_protection: false
  gkenap:cluster_autoscaling:
    limits:
    - autoprovisioning_machine_type: g2-standard-4
      autoprovisioning_max_count: 4
    - autoprovisioning_machine_type: a3-highgpu-8g
      autoprovisioning_max_count: 16
  gkenap:kueue: {version: v0.17.0}
  gkenap:jobset: {version: v0.11.1}
