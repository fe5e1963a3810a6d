# A Cluster Toolkit blueprint to try `gkenap init DIR --blueprint` on. See docs/toolkit.md.
blueprint_name: research

vars:
  project_id: # Give it with --var or --project.
  deployment_name: research
  region: us-central1
  gpus: 16

deployment_groups:
- group: primary
  modules:
  - id: network
    source: modules/network/vpc

  - id: cluster
    source: modules/scheduler/gke-cluster
    use: [network]
    settings:
      release_channel: REGULAR
      enable_private_endpoint: false
      enable_filestore_csi: true
      cluster_autoscaling:
        enabled: true
        limits:
        - autoprovisioning_machine_type: a3-highgpu-8g
          autoprovisioning_max_count: $(vars.gpus)

  - id: workloads
    source: modules/management/kubectl-apply
    use: [cluster]
    settings:
      kueue: {install: true, controller_replicas: 2}
      jobset: {install: true}
      apply_manifests:
      - content: |
          apiVersion: v1
          kind: Namespace
          metadata:
            name: $(vars.deployment_name)-tools
