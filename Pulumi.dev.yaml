# The least that works: a few L4 GPUs, one team, nothing to protect.
config:
  gcp:project: my-project
  gkenap:cluster:
    name: ml-dev
    location: us-central1-a
    deletion_protection: false
  gkenap:cluster_autoscaling:
    limits:
    - autoprovisioning_machine_type: g2-standard-4
      autoprovisioning_max_count: 4
