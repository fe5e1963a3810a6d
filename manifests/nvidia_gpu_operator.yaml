# The GPU operator's Helm values on GKE.
hostPaths:
  driverInstallDir: /home/kubernetes/bin/nvidia
# GKE owns the driver and the device plugin. A second owner of either breaks GPU allocation.
driver:
  enabled: false
devicePlugin:
  enabled: false
toolkit:
  enabled: false
  installDir: /home/kubernetes/bin/nvidia
  env:
  - {name: RUNTIME_CONFIG_SOURCE, value: file}
cdi:
  enabled: true
# GPU nodes carry taints for the GPU, Spot, flex-start, Arm, their class and their pool.
daemonsets:
  tolerations:
  - operator: Exists
node-feature-discovery:
  worker:
    tolerations:
    - operator: Exists
