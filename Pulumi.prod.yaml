# Two teams that share H100s, TPUs and a Spot-first L4 class.
config:
  gcp:project: my-project
  gkenap:cluster:
    name: ml
    location: us-central1
    zones: [us-central1-a, us-central1-b]
    system_pool: {min_nodes: 2}
  gkenap:cluster_autoscaling:
    limits:
    - autoprovisioning_machine_type: a3-highgpu-8g
      autoprovisioning_max_count: 32
    - autoprovisioning_machine_type: ct5lp-hightpu-4t
      autoprovisioning_max_count: 16
  gkenap:compute_classes:
    l4-cheap:
      max_count: 8
      priorities:
      - {machine_type: g2-standard-4, capacity: spot}
      - {machine_type: g2-standard-4, capacity: on-demand}
  gkenap:node_pools:
    l4-floor: {machine_type: g2-standard-4, nodes: 1, compute_class: l4-cheap}
  gkenap:teams:
    vision:
      members: ["group:vision@example.com"]
      share: 3
      buckets:
      - {name: my-project-checkpoints, access: write}
    speech:
      members: ["group:speech@example.com"]
      share: 1
      borrowing_limits: {a3-highgpu-8g: 8}
