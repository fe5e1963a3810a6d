# Each add-on: its default version, and where it comes from. Its code is the module of that name in gkenap/addons.
kueue:
  version: v0.17.8
  url: https://github.com/kubernetes-sigs/kueue/releases/download/{version}/manifests.yaml
jobset:
  version: v0.11.1
  url: https://github.com/kubernetes-sigs/jobset/releases/download/{version}/manifests.yaml
nvidia_gpu_operator:
  version: v26.3.3
  url: https://helm.ngc.nvidia.com/nvidia
nvidia_dra_driver:
  version: v25.8.0
  url: https://helm.ngc.nvidia.com/nvidia
nccl_gib_plugin:
  version: v1.1.0
  url: us-docker.pkg.dev/gce-ai-infra/gpudirect-gib/nccl-plugin-gib{arch_suffix}:{version}
gpudirect_tcpx:
  version: v3.1.9
  url: us-docker.pkg.dev/gce-ai-infra/gpudirect-tcpx/nccl-plugin-gpudirecttcpx-dev:{version}
gpudirect_tcpxo:
  version: v1.0.15
  url: us-docker.pkg.dev/gce-ai-infra/gpudirect-tcpxo/nccl-plugin-gpudirecttcpx-dev:{version}
device_injector:
  version: sha256:6e79483d52abdc28454bf186320b10a56b0f117a10e8d65d5c74dbb821a76970
  url: gcr.io/gke-release/nri-device-injector@{version}
asapd_lite:
  version: v0.0.8
  url: us-docker.pkg.dev/gce-ai-infra/asapd-lite/asapd-lite:{version}
recorder:
  version: v3.13.7
  url: docker.io/library/python:{version}-slim
