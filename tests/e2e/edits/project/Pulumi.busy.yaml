# The stack that is edited. Each kind of hardware is here twice: with a job on it, and idle.
config:
  gcp:project: sandbox
  gkenap:cluster:
    name: busy
    location: us-central1
    zones: [us-central1-a, us-central1-b]
    deletion_protection: false
    secrets_key: projects/sandbox/locations/us-central1/keyRings/gke/cryptoKeys/secrets
    network: {name: vpc, subnetwork: nodes, pods_range: pods, services_range: services}
    system_pool: {zones: [us-central1-a]}
  gkenap:cluster_autoscaling:
    limits:
    - {autoprovisioning_machine_type: g2-standard-4, autoprovisioning_max_count: 5}
    - {autoprovisioning_machine_type: n1-t4, autoprovisioning_max_count: 1}
    - {autoprovisioning_machine_type: n1-p4, autoprovisioning_max_count: 2}
  gkenap:machine_types:
    n1-t4: {base: n1-standard-8, accelerator: nvidia-tesla-t4, accelerator_count: 1}
    n1-p4: {base: n1-standard-8, accelerator: nvidia-tesla-p4, accelerator_count: 1}
  gkenap:compute_classes:
    l4:
      max_count: 3
      priorities:
      - {machine_type: g2-standard-8, capacity: spot}
    idle:
      max_count: 8
      priorities:
      - {machine_type: g2-standard-4}
  gkenap:node_pools:
    a100s: {machine_type: a2-highgpu-1g, max_nodes: 3, zones: [us-central1-a]}
    fixed: {machine_type: n2-standard-4, nodes: 2}
    spare: {machine_type: g2-standard-4, max_nodes: 2}
  gkenap:teams:
    vision: {members: ["user:vision@example.com"], share: 2, buckets: [{name: checkpoints, access: write}, {name: archive}]}
    speech: {members: ["user:speech@example.com"], share: 2}
    guests: {share: 1}
  gkenap:kueue: {version: v0.17.0}
  gkenap:apply_manifests:
  - {name: volume, source: volume.yaml.tftpl, namespace: team-vision, template_vars: {claim: results, mode: ReadWriteOnce, tier: a}}
  - {name: licence, content: "{apiVersion: v1, kind: Secret, metadata: {name: licence, namespace: team-vision}, stringData: {key: one}}"}
  - {name: notes, source: notes.yaml, namespace: team-vision}
