# The Helm values of NVIDIA's DRA driver on GKE. gkenap fills in the nodes of the controller and of the kubelet plugin.
nvidiaDriverRoot: /home/kubernetes/bin/nvidia
# Only its ComputeDomains are used. The GPUs stay with the device plugin.
resources:
  gpus:
    enabled: false
# GPU nodes carry taints for the GPU, Arm, their class and their pool.
kubeletPlugin:
  tolerations:
  - operator: Exists
